package dev.restitch.internal

import dev.restitch.Ack
import dev.restitch.ErrorCode
import dev.restitch.RestitchException
import dev.restitch.Stats
import dev.restitch.ffi.NativeAck
import dev.restitch.ffi.NativeFilter
import dev.restitch.ffi.NativeItem
import dev.restitch.ffi.NativeOutcome
import dev.restitch.ffi.NativeRequest
import dev.restitch.ffi.NativeResponse
import dev.restitch.ffi.NativeSubscribeOptions
import kotlinx.coroutines.Deferred
import kotlinx.coroutines.Job
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.yield
import java.util.concurrent.atomic.AtomicBoolean

// What the core's `next` gives in place of an item's token.
private const val YIELD = -1L
private const val WAIT = -2L
private const val DONE = -3L

/** The id of the subscription that offers the results of writes. */
private const val RESULTS = 0u

/** Gives one subscription's items to a coroutine, which it suspends while the core has none. */
internal class Reader private constructor(val link: Link, val sub: UInt) {
    private val held = HashMap<Long, Offer>()
    private var checkpoint = Checkpoint(null, ByteArray(0))
    private val wakes = Channel<Unit>(Channel.CONFLATED)
    private val attached = AtomicBoolean()

    @Volatile private var finalStats: Stats? = null

    /** The close that has ended. After it, the id may belong to a later reader. */
    @Volatile private var ended: Deferred<*>? = null

    @Volatile var onInterrupt: (() -> Unit)? = null

    /** What a handler last threw, as the cause of `handler-failed`. */
    @Volatile var lastThrown: Throwable? = null

    /** The coroutine that is collecting, which gets no further item while it waits for anything else. */
    @Volatile var collector: Job? = null
    var onTaken: ((List<Offer>) -> Unit)? = null

    fun attach(request: NativeRequest) {
        if (attached.getAndSet(true)) {
            val message = "this subscription has had its one consumer; subscribe again for another"
            throw RestitchException(ErrorCode.INVALID_STATE, message)
        }
        try {
            if (ended == null) link.call(request)
        } catch (error: RestitchException) {
            // A stream that is closed before it is read simply ends.
            if (error.code == ErrorCode.CLOSED) return
            attached.set(false)
            throw error
        }
    }

    /** The next item, or null at the end. */
    suspend fun next(): Offer? {
        while (ended == null) {
            when (val next = typed(lastThrown) { link.core.next(sub) }) {
                YIELD -> yield()
                WAIT -> wakes.receive()
                DONE -> break
                else -> return checkNotNull(held.remove(next)) { "the core started an item that is not held" }
            }
        }
        return null
    }

    /** The core calls it inside [next]. */
    fun hold(forgets: Boolean, items: List<NativeItem>) {
        if (forgets) held.clear()
        val offers = items.map { item -> Offer(this, item, checkpoint.followedBy(item).also { checkpoint = it }) }
        offers.associateByTo(held, Offer::token)
        onTaken?.invoke(offers)
    }

    fun wake() {
        wakes.trySend(Unit)
    }

    fun setKeys(keys: Map<Long, String>) = link.core.setKeys(sub, keys.keys.toList(), keys.values.toList())

    fun ack(offer: Offer) {
        if (ended == null) link.core.ack(sub, offer.token)
    }

    fun settle(offer: Offer, outcome: NativeOutcome) {
        if (ended == null) link.core.settle(sub, offer.token, outcome)
    }

    fun stats(): Stats = try {
        link.stats(sub)
    } catch (error: RestitchException) {
        finalStats ?: throw error
    }

    fun keepStats() {
        if (finalStats == null) runCatching { finalStats = link.stats(sub) }
    }

    fun close(drainMs: Long?): Deferred<*> {
        ended?.let { return it }
        keepStats()
        val closing = link.begin(NativeRequest.Unsubscribe(sub, drainMs?.wide())).answer
        closing.invokeOnCompletion {
            if (ended == null) ended = closing
            link.readers.remove(sub, this)
            wake()
        }
        return closing
    }

    companion object {
        fun subscribe(link: Link, filter: NativeFilter, options: NativeSubscribeOptions): Reader {
            val sub = (link.call(NativeRequest.Subscribe(filter, options)) as NativeResponse.Subscribed).v1
            return Reader(link, sub).also { link.readers[sub] = it }
        }

        fun results(link: Link, ack: Ack?): Reader {
            val reader = Reader(link, RESULTS)
            if (link.readers.putIfAbsent(RESULTS, reader) != null) {
                throw RestitchException(ErrorCode.INVALID_STATE, "results() is open already; close it first")
            }
            val opening = runCatching { link.call(NativeRequest.OpenResults(ack?.twin<NativeAck>())) }
            opening.onFailure { link.readers.remove(RESULTS) }.getOrThrow()
            return reader
        }
    }
}
