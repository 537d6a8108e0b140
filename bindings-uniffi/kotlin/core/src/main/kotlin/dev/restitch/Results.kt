package dev.restitch

import dev.restitch.ffi.NativeBody
import dev.restitch.ffi.NativeResponse
import dev.restitch.internal.Content
import dev.restitch.internal.Handlers
import dev.restitch.internal.ItemMaker
import dev.restitch.internal.Link
import dev.restitch.internal.Member
import dev.restitch.internal.Outlet
import dev.restitch.internal.Reader
import dev.restitch.internal.Receipt
import dev.restitch.internal.Seat
import dev.restitch.internal.awaitUnlessHandling
import dev.restitch.internal.repeatingDropped
import dev.restitch.internal.unlessClosed
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.flow
import java.util.concurrent.CopyOnWriteArrayList

/**
 * The results of writes that no caller was waiting for: queued, or cut by a crash. It is cold, and any
 * number of collectors each get every result. A result comes again until it is acknowledged.
 */
class Results<R> internal constructor(
    private val link: Link,
    resultOf: (NativeResponse) -> R,
    private val acksOnNext: Boolean,
) : Stream<ResultItem<R>>() {
    private val maker = ItemMaker { content, receipt ->
        val write = (content.body as NativeBody.Write).write
        val error = write.fault?.let(link.causes::exceptionOf)
        ResultItem(content, receipt, write.id, write.partial, write.response?.let(resultOf), error)
    }
    private val seat = Seat(takesGaps = false)
    private val members = CopyOnWriteArrayList<Member>()

    @Volatile private var running: Reader? = null

    @Volatile private var isClosed = false

    override fun items(replay: Boolean): Flow<ResultItem<R>> = flow {
        val own = ArrayList<Member>()
        val newMember = {
            Member(seat, replay).also {
                own += it
                members += it
                if (isClosed) it.queue.close()
            }
        }
        try {
            repeatingDropped(maker) { link.hubs.collect(request = null, newMember, watch = null, whileOpen(it)) }
        } finally {
            members -= own.toSet()
        }
    }

    private fun whileOpen(outlet: Outlet) = object : Outlet by outlet {
        override suspend fun give(content: Content, receipt: Receipt) {
            if (isClosed) return
            outlet.give(content, receipt)
            if (acksOnNext) receipt.settle(wasUsed = true)
        }
    }

    /** As [Subscription.run], one result at a time. It must be the only reader of the client's results. */
    suspend fun run(
        onError: suspend (Throwable, ResultItem<R>) -> ErrorChoice = { _, _ -> ErrorChoice.REPLAY },
        maxAttempts: Int? = null,
        handler: suspend (ResultItem<R>) -> Unit,
    ) {
        val handlers = Handlers(concurrency = 1, maxAttempts, key = null, onError, maker, handler)
        link.awaitCore()
        val reader = unlessClosed { Reader.results(link) }?.also { running = it } ?: return
        reader.use {
            if (isClosed) return@use
            reader.attach(handlers.requestFor(reader.sub))
            handlers.run(reader)
        }
    }

    override fun stats(): Stats = running?.stats() ?: link.stats(Reader.RESULTS)

    override fun close() {
        endCollections()
        running?.close(drainMs = null)
    }

    override suspend fun closeAndJoin(drainMs: Long?) {
        endCollections()
        running?.let { reader -> reader.close(drainMs).awaitUnlessHandling { it === reader } }
    }

    private fun endCollections() {
        isClosed = true
        members.forEach { it.queue.close() }
    }
}
