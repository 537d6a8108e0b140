package dev.restitch.internal

import dev.restitch.ErrorCode
import dev.restitch.RestitchException
import dev.restitch.Stats
import dev.restitch.ffi.NativeAck
import dev.restitch.ffi.NativeBody
import dev.restitch.ffi.NativeConsumer
import dev.restitch.ffi.NativeOutcome
import dev.restitch.ffi.NativeRequest
import dev.restitch.ffi.NativeResponse
import kotlinx.coroutines.Deferred
import kotlinx.coroutines.Job
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.withContext
import kotlinx.coroutines.yield
import java.nio.ByteBuffer
import java.nio.ByteOrder

// What the core's `next` gives in place of an item's token.
private const val YIELD = -1L
private const val WAIT = -2L
private const val DONE = -3L

/** Gives one subscription's items to a coroutine, which it suspends while the core has none. */
internal class Reader private constructor(val link: Link, val sub: UInt) : NativeConsumer {
    private val held = ArrayDeque<Offer>()
    private var checkpoint = Checkpoint(null, ByteArray(0))
    private var lastToken = 0L
    private val wakes = Channel<Unit>(Channel.CONFLATED)

    /** Guards the three below. The core takes it under its own lock, so it is never held during a call. */
    private val lock = Any()
    private var allowed = 0
    private var followed = 0
    private var acks = ArrayList<Long>()

    @Volatile private var finalStats: Stats? = null

    /** The close that has ended. After it, the id may belong to a later reader. */
    @Volatile private var ended: Deferred<*>? = null

    @Volatile var onInterrupt: (() -> Unit)? = null

    /** The coroutine that is collecting, which gets no further item while it waits for anything else. */
    @Volatile var collector: Job? = null
    var onTaken: ((List<Offer>) -> Unit)? = null

    /** Wrong options throw here, and leave the subscription open. */
    fun attach(request: NativeRequest) {
        // A stream that is closed before it is read simply ends.
        if (ended == null) unlessClosed { link.causes.typed { link.core.consume(request, this) } }
    }

    /** Closes the subscription however [read] ends. */
    suspend fun use(read: suspend () -> Unit) {
        val reading = runCatching { read() }
        collector = null
        // No handler runs by now, so there is nothing to drain.
        val closing = runCatching { withContext(NonCancellable) { close(drainMs = 0).await() } }
        reading.getOrThrow()
        closing.getOrThrow()
    }

    /** The next item, if the core has allowed it ahead. For a handler, this acknowledges the one before. */
    fun follow(): Offer? {
        synchronized(lock) { if (followed < allowed) followed++ else return null }
        return start(lastToken + 1)
    }

    /** The next item, or null at the end. */
    suspend fun next(): Offer? {
        while (ended == null) {
            when (val next = link.causes.typed { link.core.next(sub) }) {
                YIELD -> yield()
                WAIT -> wakes.receive()
                DONE -> break
                else -> return start(next)
            }
        }
        return null
    }

    private fun start(token: Long): Offer {
        val index = held.indexOfFirst { it.token == token }
        check(index >= 0) { "the core started an item that is not held" }
        lastToken = token
        return held.removeAt(index)
    }

    override fun hold(forgets: Boolean, batch: ByteArray, bodies: List<NativeBody>): Unit = link.causes.untyped {
        if (forgets) held.clear()
        val (bytes, nextBody) = ByteBuffer.wrap(batch).order(ByteOrder.LITTLE_ENDIAN) to bodies.iterator()
        val heldBefore = held.size
        var start = 0
        while (start < batch.size) {
            val offer = Offer(this, bytes, start, nextBody, checkpoint).also(held::addLast)
            checkpoint = offer.position
            start += offer.size
        }
        onTaken?.invoke(held.drop(heldBefore))
    }

    override fun allow(count: UInt) = synchronized(lock) { allowed = count.toInt() }

    override fun recall(): UInt = synchronized(lock) {
        allowed = 0
        followed.toUInt().also { followed = 0 }
    }

    override fun takeAcks(): List<Long> = synchronized(lock) { acks.also { acks = ArrayList() } }

    fun wake() {
        wakes.trySend(Unit)
    }

    fun setKeys(keys: Map<Long, String>) = link.core.setKeys(sub, keys.keys.toList(), keys.values.toList())

    /** The core fetches the queue within milliseconds, and before any request. */
    fun queueAck(offer: Offer) {
        if (ended != null) return
        if (synchronized(lock) { acks.add(offer.token) && acks.size == 1 }) link.core.expectAcks(sub)
    }

    fun ack(offer: Offer) {
        if (ended == null) link.core.ack(sub, offer.token)
    }

    fun discard(offer: Offer) = settle(offer, NativeOutcome.Discard)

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
        /** The id of the subscription that offers the results of writes. */
        const val RESULTS = 0u

        fun subscribe(link: Link, request: NativeRequest.Subscribe): Reader {
            val sub = (link.call(request) as NativeResponse.Subscribed).v1
            return Reader(link, sub).also { link.readers[sub] = it }
        }

        fun results(link: Link): Reader {
            val reader = Reader(link, RESULTS)
            if (link.readers.putIfAbsent(RESULTS, reader) != null) {
                val message = "results().run must be the only reader of the results; several can use handle"
                throw RestitchException(ErrorCode.INVALID_STATE, message)
            }
            val opening = runCatching { link.call(NativeRequest.OpenResults(NativeAck.MANUAL)) }
            opening.onFailure { link.readers.remove(RESULTS) }.getOrThrow()
            return reader
        }
    }
}
