package dev.restitch.internal

import dev.restitch.ErrorCode
import dev.restitch.LogEntry
import dev.restitch.RestitchException
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.launch
import java.io.IOException
import java.util.concurrent.atomic.AtomicInteger
import java.util.concurrent.atomic.AtomicReference
import java.util.logging.Level
import java.util.logging.Logger

/** A server that sends nothing but bad frames must not fill memory behind a slow `onError`. */
private const val MOST_WAITING = 1000

/** Calls `onError` and `log` in order and off the core's path, so that they may block, close the client or throw. */
internal class Reporter(private val onError: ((RestitchException) -> Unit)?, private val log: ((LogEntry) -> Unit)?) {
    private val errors = Backlog()
    private val entries = Backlog()
    private val lastThrown = AtomicReference<String>()

    fun report(error: RestitchException) {
        if (onError != null) return errors.post { onError.invoke(error) }
        // The core tells each cause once, but it never sees a callback's exception.
        if (error.code != ErrorCode.HOST_FAILED || lastThrown.getAndSet(error.message) != error.message) warn(error)
    }

    fun log(entry: LogEntry) = entries.post { log?.invoke(entry) }

    fun threw(thrown: Throwable) = report(hostFailed(thrown))

    private inner class Backlog {
        private val inOrder = CoroutineScope(Dispatchers.IO.limitedParallelism(1))
        private val waiting = AtomicInteger()

        fun post(callback: () -> Unit) {
            if (waiting.incrementAndGet() > MOST_WAITING) {
                waiting.decrementAndGet()
                return
            }
            inOrder.launch {
                waiting.decrementAndGet()
                runCatching(callback).onFailure { warn(hostFailed(it)) }
            }
        }
    }

    /** Only what the app threw has a stack worth showing. */
    private fun warn(error: RestitchException) {
        val line = listOfNotNull(error.code.text, error.server, error.message).joinToString(": ")
        Logger.getLogger("restitch").logp(
            Level.WARNING,
            "restitch",
            null,
            line,
            error.cause?.takeUnless {
                it is IOException
            },
        )
    }
}
