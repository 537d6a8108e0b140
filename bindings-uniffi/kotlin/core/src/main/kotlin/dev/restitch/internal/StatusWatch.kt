package dev.restitch.internal

import dev.restitch.Phase
import dev.restitch.RestitchException
import dev.restitch.SubscriptionStatus
import dev.restitch.ffi.NativeRequest
import dev.restitch.ffi.NativeResponse
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.asStateFlow
import kotlinx.coroutines.flow.update
import kotlinx.coroutines.launch

/** The status of one subscription after another. A failure stays in it until the next one opens. */
internal class StatusWatch {
    private val current = MutableStateFlow(SubscriptionStatus(Phase.CLOSED))
    val status = current.asStateFlow()

    @Volatile private var followed: Reader? = null

    fun follow(reader: Reader) {
        followed = reader
        // Not in the client's scope, since it must hear of the close. The first answer comes at once.
        CoroutineScope(Dispatchers.IO).launch(start = CoroutineStart.UNDISPATCHED) {
            val failure = runCatching { unlessClosed { watch(reader) } }.exceptionOrNull()
            if (followed === reader) end(failure)
        }
    }

    /** Shows the status of a subscription that another watch follows. */
    fun show(status: SubscriptionStatus) {
        current.value = status
    }

    /** [read] is the life of the subscription. */
    inline fun endingWith(read: () -> Unit) = runCatching(read).also { end(it.exceptionOrNull()) }.getOrThrow()

    fun end(thrown: Throwable?) {
        followed = null
        current.update {
            when {
                it.phase == Phase.FAILED -> it
                thrown is RestitchException -> SubscriptionStatus(Phase.FAILED, lastError = thrown)
                else -> SubscriptionStatus(Phase.CLOSED)
            }
        }
    }

    private suspend fun watch(reader: Reader) {
        var version: UInt? = null
        while (true) {
            val answer = reader.link.begin(NativeRequest.SubscriptionStatus(reader.sub, version)).answer.await()
            val versioned = (answer as NativeResponse.Status).v1
            val status = versioned.status.toPublic(reader.link.causes)
            if (status.phase == Phase.CLOSED) return
            current.update { if (followed === reader) status else it }
            version = versioned.version
        }
    }
}
