package dev.restitch.test

import dev.restitch.ConnectionState
import dev.restitch.ErrorCode
import dev.restitch.Outbox
import dev.restitch.RestitchException
import dev.restitch.ResultItem
import dev.restitch.internal.whileWatched
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.completeWith
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.StateFlow
import kotlinx.coroutines.flow.getAndUpdate
import kotlinx.coroutines.flow.map
import kotlinx.coroutines.flow.takeWhile
import kotlinx.coroutines.flow.update
import java.util.concurrent.ConcurrentHashMap

/** A fake's writes: each is sent at once, or when the fake is connected again. */
internal class FakeOutbox<W, R>(private val client: FakeClient<*, *>) : Outbox<W, R> {
    private inner class Waiting(val id: String, val write: W, val send: () -> R)

    private val waiting = MutableStateFlow<List<Waiting>?>(emptyList())
    private val outcomes = ConcurrentHashMap<String, CompletableDeferred<R>>()
    private val ended = ConcurrentHashMap<String, Result<R>>()
    private val results = FakeStream<String>()

    /** Null if the write has been queued. */
    fun write(id: String, write: W, mayQueue: Boolean, send: () -> R): R? {
        if (client.status.value.state == ConnectionState.CLOSED) throw closedError()
        if (client.isConnected) return send()
        if (!mayQueue) throw RestitchException(ErrorCode.NOT_CONNECTED, "no server is connected")
        outcomes[id] = CompletableDeferred()
        waiting.update { it?.plus(Waiting(id, write, send)) }
        return null
    }

    fun flush() = take { true }.forEach { end(it.id, runCatching(it.send)) }

    fun close() {
        waiting.value = null
        outcomes.values.forEach { it.completeExceptionally(closedError()) }
        results.close()
    }

    fun results(): Flow<ResultItem<R>> = results.read(key = this, replay = false) { true }.map { (content, receipt) ->
        val outcome = ended.getValue(content.id)
        val error = outcome.exceptionOrNull() as RestitchException?
        ResultItem(content, receipt, content.id, partial = false, outcome.getOrNull(), error)
    }

    private fun take(chosen: (Waiting) -> Boolean) = waiting.getAndUpdate {
        it?.filterNot(chosen)
    }.orEmpty().filter(chosen)

    private fun end(id: String, outcome: Result<R>) {
        // Anything else is a fault in the test's own code.
        outcome.exceptionOrNull()?.let { if (it !is RestitchException) throw it }
        ended[id] = outcome
        outcomes.getValue(id).completeWith(outcome)
        results.add(FakeContent(id = id), id)
    }

    private fun drop(chosen: (Waiting) -> Boolean) = take(chosen).onEach {
        end(it.id, Result.failure(RestitchException(ErrorCode.CANCELLED, "the write was cancelled")))
    }

    override suspend fun list(): List<W> = (waiting.value ?: throw closedError()).map { it.write }

    override fun watch(): Flow<List<W>> = waiting.takeWhile {
        it != null
    }.map { list -> list.orEmpty().map { it.write } }

    override fun state(scope: CoroutineScope): StateFlow<List<W>> = watch().whileWatched(scope, emptyList())

    override suspend fun result(id: String): R =
        (outcomes[id] ?: throw RestitchException(ErrorCode.INVALID_ARGUMENT, "id is no queued write's", "id")).await()

    override suspend fun cancel(id: String): Boolean = drop { it.id == id }.isNotEmpty()

    override suspend fun clear() {
        drop { true }
    }
}
