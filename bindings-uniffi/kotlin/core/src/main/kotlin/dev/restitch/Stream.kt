package dev.restitch

import dev.restitch.ffi.NativeAck
import dev.restitch.ffi.NativeFilter
import dev.restitch.ffi.NativeRequest
import dev.restitch.ffi.NativeSubscribeOptions
import dev.restitch.internal.Handlers
import dev.restitch.internal.ItemMaker
import dev.restitch.internal.Link
import dev.restitch.internal.PlainOutlet
import dev.restitch.internal.Reader
import dev.restitch.internal.StatusWatch
import dev.restitch.internal.awaitUnlessHandling
import dev.restitch.internal.from
import dev.restitch.internal.isConsuming
import dev.restitch.internal.newBookmark
import dev.restitch.internal.resumed
import dev.restitch.internal.unlessClosed
import kotlinx.coroutines.Job
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.FlowCollector
import kotlinx.coroutines.flow.StateFlow
import kotlinx.coroutines.flow.flow
import java.io.Closeable
import java.util.concurrent.atomic.AtomicBoolean

/** Items that can be collected, or given to a handler with `run`. However that ends, nothing unfinished is acknowledged. */
sealed class Stream<I : ItemBase> :
    Flow<I>,
    Closeable {
    internal abstract fun items(replay: Boolean): Flow<I>

    override suspend fun collect(collector: FlowCollector<I>): Unit = items(replay = false).collect(collector)

    /** Flows from the journal's history, in the order it was consumed, on into new items. */
    fun replay(): Flow<I> = items(replay = true)

    /** After a close, the figures as they were when it began. */
    abstract fun stats(): Stats

    /** Starts to close for good, and returns at once. */
    abstract override fun close()

    /**
     * Stops intake, gives running handlers [drainMs] before it cancels them, and commits. From
     * inside one of this stream's handlers it does not wait, since it would wait for itself.
     */
    abstract suspend fun closeAndJoin(drainMs: Long? = null)
}

/**
 * Events of type [E] that match a filter of type [F], and gaps bounded by [C]. It is open from `subscribe`
 * until its consumer ends, and opens again for the next one. It has one consumer at a time.
 */
open class Subscription<E, C, F> internal constructor(
    private val link: Link,
    private val maker: ItemMaker<Item<E, C>>,
    private val spell: (F) -> NativeFilter,
    filter: F,
    options: NativeSubscribeOptions,
) : Stream<Item<E, C>>() {
    @Volatile internal var request = NativeRequest.Subscribe(spell(filter), options)

    @Volatile internal var reader = Reader.subscribe(link, request)
        private set

    @Volatile private var isClosed = false
    private var isSpent = false
    private val hasConsumer = AtomicBoolean()
    private val bookmark = request.newBookmark()
    private val watch = StatusWatch().apply { follow(reader) }

    /** How far it has come on each server, and what it waits for. */
    val status: StateFlow<SubscriptionStatus> get() = watch.status

    override fun items(replay: Boolean): Flow<Item<E, C>> = flow {
        consume({ NativeRequest.Iterate(it, replay) }) { reader ->
            if (request.options.name == null) {
                bookmark.emitAll(reader, isManual = request.options.ack == NativeAck.MANUAL, PlainOutlet(maker, this))
            } else {
                reader.collector = currentCoroutineContext()[Job]
                while (true) emit((reader.follow() ?: reader.next() ?: break).let { maker.make(it, it) })
            }
        }
    }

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
        // A run keeps no place in memory, so only a name could say where a second one starts.
        if (isSpent && request.options.name == null) {
            throw RestitchException(ErrorCode.INVALID_STATE, "a subscription without a name can run only once")
        }
        val keyOf = key?.let { { item: Item<E, C> -> (item as? Item.Event<E>)?.let(key) } }
        val handlers = Handlers(concurrency, maxAttempts, keyOf, onError, maker, handler)
        consume(handlers::requestFor, handlers::run)
    }

    private suspend fun consume(requestFor: (UInt) -> NativeRequest, read: suspend (Reader) -> Unit) {
        if (hasConsumer.getAndSet(true)) {
            val message = "this subscription has a consumer already; several can collect items() with one name"
            throw RestitchException(ErrorCode.INVALID_STATE, message)
        }
        try {
            if (isSpent && !reopen()) return
            reader.attach(requestFor(reader.sub))
            isSpent = true
            watch.endingWith { reader.use { read(reader) } }
        } finally {
            hasConsumer.set(false)
        }
    }

    private fun reopen(): Boolean {
        if (isClosed) return false
        val again = if (request.options.name == null) request.from(bookmark) else request.resumed()
        reader = unlessClosed { Reader.subscribe(link, again) }?.also(watch::follow) ?: return false
        isSpent = false
        if (isClosed) close()
        return true
    }

    /** Changes what is matched, and keeps the cursor and dedupe. */
    fun update(filter: F) {
        val spelled = spell(filter)
        link.call(NativeRequest.Update(reader.sub, spelled))
        request = request.copy(filter = spelled)
    }

    /**
     * Returns when the consumer reaches the next [Item.CaughtUp], or at once if it is caught up.
     * This subscription's own handler or collector would wait for itself, and gets [ErrorCode.INVALID_STATE].
     */
    suspend fun caughtUp() {
        val request = NativeRequest.CaughtUp(reader.sub)
        if (!isConsuming(reader)) {
            link.request(request)
        } else if (!link.callOrCancel(request)) {
            val message = "caughtUp() would wait for the consumer that calls it; look for Item.CaughtUp there"
            throw RestitchException(ErrorCode.INVALID_STATE, message)
        }
    }

    override fun stats(): Stats = reader.stats()

    override fun close() {
        isClosed = true
        reader.close(drainMs = null)
    }

    override suspend fun closeAndJoin(drainMs: Long?) {
        isClosed = true
        reader.close(drainMs).awaitUnlessHandling { it === reader }
    }
}
