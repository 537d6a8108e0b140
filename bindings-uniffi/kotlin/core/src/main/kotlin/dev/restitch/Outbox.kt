package dev.restitch

import dev.restitch.ffi.NativeRequest
import dev.restitch.ffi.NativeResponse
import dev.restitch.ffi.NativeWaitingWrite
import dev.restitch.internal.Link
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.catch
import kotlinx.coroutines.flow.flow

/** The writes that were made with `outbox = true` and still wait. [W] describes one, and [R] is its result. */
class Outbox<W, R> internal constructor(
    private val link: Link,
    private val writeOf: (NativeWaitingWrite) -> W,
    private val resultOf: (NativeResponse) -> R,
) {
    private suspend fun listAfter(version: UInt?) =
        (link.request(NativeRequest.ListOutbox(version)) as NativeResponse.Listed).v1

    /** Oldest first, with those of earlier runs. */
    suspend fun list(): List<W> = listAfter(null).writes.map(writeOf)

    /** The list now and after each change, until the client closes. A slow collector gets only the latest. */
    fun watch(): Flow<List<W>> = flow {
        var version: UInt? = null
        while (true) {
            val list = listAfter(version)
            version = list.version
            emit(list.writes.map(writeOf))
        }
    }.catch { if ((it as? RestitchException)?.code != ErrorCode.CLOSED) throw it }

    /** Waits for the final result of a write that is in the outbox, or has just left it. */
    suspend fun result(id: String): R = resultOf(link.request(NativeRequest.AwaitWrite(id)))

    /** Drops one write. Returns whether it was still waiting. */
    suspend fun cancel(id: String): Boolean = (link.request(NativeRequest.CancelWrite(id)) as NativeResponse.Found).v1

    /** Drops them all, and erases damaged ones. A call that waits for one throws [ErrorCode.CANCELLED]. */
    suspend fun clear() {
        link.request(NativeRequest.ClearOutbox)
    }
}
