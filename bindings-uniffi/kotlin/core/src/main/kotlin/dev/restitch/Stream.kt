package dev.restitch

import dev.restitch.ffi.NativeFilter
import dev.restitch.ffi.NativeRequest
import dev.restitch.ffi.NativeResponse
import dev.restitch.ffi.NativeSubscribeOptions
import dev.restitch.internal.Handlers
import dev.restitch.internal.Link
import dev.restitch.internal.Offer
import dev.restitch.internal.Reader
import dev.restitch.internal.awaitUnlessHandling
import dev.restitch.internal.isConsuming
import dev.restitch.internal.wide
import kotlinx.coroutines.Job
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.FlowCollector
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.withContext
import kotlinx.serialization.DeserializationStrategy
import java.io.Closeable

/**
 * Items for one consumer: one `collect`, [replay] or `run`. However that ends, cancellation
 * included, the stream closes and nothing unfinished is acknowledged.
 */
sealed class Stream<I : ItemBase>(internal val reader: Reader) :
    Flow<I>,
    Closeable {
    internal abstract fun itemOf(offer: Offer): I

    override suspend fun collect(collector: FlowCollector<I>): Unit = items(replay = false).collect(collector)

    /** Flows from the journal's history, in the order it was consumed, on into new items. */
    fun replay(): Flow<I> = items(replay = true)

    private fun items(replay: Boolean): Flow<I> = flow {
        consume(NativeRequest.Iterate(reader.sub, replay)) {
            reader.collector = currentCoroutineContext()[Job]
            while (true) emit(itemOf(reader.next() ?: break))
        }
    }

    internal suspend fun run(handlers: Handlers<I>, maxAttempts: Int?) {
        val request = NativeRequest.Run(reader.sub, handlers.concurrency.wide(), maxAttempts?.wide())
        consume(request) { handlers.run(reader, ::itemOf) }
    }

    private suspend fun consume(request: NativeRequest, read: suspend () -> Unit) {
        reader.attach(request)
        val reading = runCatching { read() }
        reader.collector = null
        // No handler runs by now, so there is nothing to drain.
        val closing = runCatching { withContext(NonCancellable) { reader.close(drainMs = 0).await() } }
        reading.getOrThrow()
        closing.getOrThrow()
    }

    /** After a close, the figures as they were when it began. */
    fun stats(): Stats = reader.stats()

    /** Starts to close and returns at once. */
    override fun close() {
        reader.close(drainMs = null)
    }

    /**
     * Stops intake, gives running handlers [drainMs] before it cancels them, and commits. From
     * inside one of this stream's handlers it does not wait, since it would wait for itself.
     */
    suspend fun closeAndJoin(drainMs: Long? = null) {
        reader.close(drainMs).awaitUnlessHandling { it === reader }
    }
}

/** Events of type [E] that match a filter of type [F], and gaps bounded by [C]. It is open from `subscribe` on. */
open class Subscription<E, C, F> internal constructor(
    link: Link,
    private val decoder: DeserializationStrategy<E>,
    private val cursorOf: (String) -> C,
    private val spell: (F) -> NativeFilter,
    filter: F,
    options: NativeSubscribeOptions,
) : Stream<Item<E, C>>(Reader.subscribe(link, spell(filter), options)) {
    override fun itemOf(offer: Offer): Item<E, C> = offer.toItem(decoder, cursorOf)

    /**
     * Calls the handler for every item, and acknowledges each when it returns. Returns once the
     * subscription is closed and committed. Handlers are children of the calling coroutine.
     *
     * @param key events with one key are handled in order, one at a time.
     * @param onError what to do when the handler throws.
     * @param maxAttempts how often one item may fail before this throws [ErrorCode.HANDLER_FAILED].
     */
    suspend fun run(
        concurrency: Int = 1,
        key: ((Item.Event<E>) -> String?)? = null,
        onError: suspend (Throwable, Item<E, C>) -> ErrorChoice = { _, _ -> ErrorChoice.REPLAY },
        maxAttempts: Int? = null,
        handler: suspend (Item<E, C>) -> Unit,
    ) {
        val keyOf = key?.let { { item: Item<E, C> -> (item as? Item.Event<E>)?.let(key) } }
        run(Handlers(concurrency, keyOf, onError, handler), maxAttempts)
    }

    /** Changes what is matched, and keeps the cursor and dedupe. */
    fun update(filter: F) {
        reader.link.call(NativeRequest.Update(reader.sub, spell(filter)))
    }

    /**
     * Returns when the consumer reaches the next [Item.CaughtUp], or at once if it is caught up.
     * This subscription's own handler or collector would wait for itself, and gets [ErrorCode.INVALID_STATE].
     */
    suspend fun caughtUp() {
        val request = NativeRequest.CaughtUp(reader.sub)
        if (!isConsuming(reader)) {
            reader.link.request(request)
        } else if (!reader.link.callOrCancel(request)) {
            val message = "caughtUp() would wait for the consumer that calls it; look for Item.CaughtUp there"
            throw RestitchException(ErrorCode.INVALID_STATE, message)
        }
    }
}

/** The results of writes that no caller was waiting for: queued, cancelled or cut by a crash. */
class Results<R> internal constructor(link: Link, private val resultOf: (NativeResponse) -> R, ack: Ack?) :
    Stream<ResultItem<R>>(Reader.results(link, ack)) {
    override fun itemOf(offer: Offer): ResultItem<R> = offer.toResult(resultOf)

    /** As [Subscription.run], one result at a time. */
    suspend fun run(
        onError: suspend (Throwable, ResultItem<R>) -> ErrorChoice = { _, _ -> ErrorChoice.REPLAY },
        maxAttempts: Int? = null,
        handler: suspend (ResultItem<R>) -> Unit,
    ): Unit = run(Handlers(concurrency = 1, key = null, onError, handler), maxAttempts)
}
