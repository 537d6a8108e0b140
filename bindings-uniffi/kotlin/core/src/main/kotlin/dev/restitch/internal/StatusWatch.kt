package dev.restitch.internal

import dev.restitch.Phase
import dev.restitch.RestitchException
import dev.restitch.SubscriptionStatus
import dev.restitch.ffi.NativeRequest
import dev.restitch.ffi.NativeResponse
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.asStateFlow
import kotlinx.coroutines.flow.update

/** The status of one subscription after another. A failure stays in it until the next one opens. */
internal class StatusWatch {
    private val current = MutableStateFlow(SubscriptionStatus(Phase.CLOSED))
    val status = current.asStateFlow()

    @Volatile private var followed: Reader? = null

    fun follow(reader: Reader) {
        followed = reader
        ask(reader, after = null)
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

    private fun ask(reader: Reader, after: UInt?) {
        val waiter = unlessClosed { reader.link.begin(NativeRequest.SubscriptionStatus(reader.sub, after)) }
        if (waiter == null) return endOf(reader)
        waiter.answer.whenDone { answer ->
            val versioned = (answer.getOrNull() as? NativeResponse.Status)?.v1
            val status = versioned?.status?.toPublic(reader.link.causes)
            if (status == null || status.phase == Phase.CLOSED) return@whenDone endOf(reader)
            current.update { if (followed === reader) status else it }
            runCatching { ask(reader, versioned.version) }.onFailure(::end)
        }
    }

    private fun endOf(reader: Reader) {
        if (followed === reader) end(thrown = null)
    }
}
