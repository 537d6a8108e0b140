package dev.restitch.internal

import dev.restitch.Outbox
import dev.restitch.RestitchException
import dev.restitch.ffi.NativeRequest
import dev.restitch.ffi.NativeResponse
import dev.restitch.ffi.NativeWaitingWrite
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.StateFlow
import kotlinx.coroutines.flow.catch
import kotlinx.coroutines.flow.flow

internal class ClientOutbox<W, R>(
    private val link: Link,
    private val writeOf: (NativeWaitingWrite) -> W,
    private val resultOf: (NativeResponse) -> R,
) : Outbox<W, R> {
    private suspend fun listAfter(version: UInt?) =
        (link.request(NativeRequest.ListOutbox(version)) as NativeResponse.Listed).v1

    override suspend fun list(): List<W> = listAfter(null).writes.map(writeOf)

    override fun watch(): Flow<List<W>> = flow {
        var version: UInt? = null
        while (true) {
            val list = unlessClosed { listAfter(version) } ?: break
            version = list.version
            emit(list.writes.map(writeOf))
        }
    }

    override fun state(scope: CoroutineScope): StateFlow<List<W>> =
        watch().catch { link.report(it as? RestitchException ?: throw it) }.whileWatched(scope, emptyList())

    override suspend fun result(id: String): R = resultOf(link.request(NativeRequest.AwaitWrite(id)))

    override suspend fun cancel(id: String): Boolean =
        (link.request(NativeRequest.CancelWrite(id)) as NativeResponse.Found).v1

    override suspend fun clear() {
        link.request(NativeRequest.ClearOutbox)
    }
}
