package dev.restitch.internal

import dev.restitch.ErrorCode
import dev.restitch.RestitchException
import dev.restitch.Stats
import dev.restitch.ffi.NativeOutcome
import kotlinx.coroutines.Deferred
import kotlinx.coroutines.Job
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.yield
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.put
import java.util.concurrent.atomic.AtomicBoolean

private const val TAKE = -1L
private const val FORGET = -2L
private const val YIELD = -3L
private const val WAIT = -4L
private const val DONE = -5L

/** The id of the subscription that offers the results of writes. */
private const val RESULTS = 0

/** Follows the core's steps for one subscription, holding the items that it has taken. */
internal class Reader private constructor(val link: Link, val id: Int) {
    private val sub = id.toUInt()
    private val held = HashMap<Long, Offer>()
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

    fun call(name: String, args: Fields) = link.call(name) {
        put("sub", id)
        args()
    }

    fun attach(options: Fields) {
        if (attached.getAndSet(true)) {
            val message = "this subscription has had its one consumer; subscribe again for another"
            throw RestitchException(ErrorCode.INVALID_STATE, message)
        }
        try {
            if (ended == null) call("consume") { putOptions(options) }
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
            when (val step = typed(lastThrown) { link.core.step(sub) }) {
                TAKE -> {
                    val offers = readBatch(this, link.core.take(sub))
                    offers.associateByTo(held, Offer::token)
                    onTaken?.invoke(offers)
                }

                FORGET -> held.clear()

                YIELD -> yield()

                WAIT -> wakes.receive()

                DONE -> break

                else -> return checkNotNull(held.remove(step)) { "the core started an item that was not taken" }
            }
        }
        return null
    }

    fun wake() {
        wakes.trySend(Unit)
    }

    fun setKeys(keys: Map<Long, String>) = link.core.setKeys(sub, keys.keys.toList(), keys.values.toList())

    fun ack(offer: Offer) {
        if (ended == null) link.core.ack(sub, offer.token)
    }

    fun settle(offer: Offer, outcome: NativeOutcome, message: String) {
        if (ended == null) link.core.settle(sub, offer.token, outcome, message)
    }

    fun stats(): Stats = try {
        link.stats(id)
    } catch (error: RestitchException) {
        finalStats ?: throw error
    }

    fun keepStats() {
        if (finalStats == null) runCatching { finalStats = link.stats(id) }
    }

    fun close(drainMs: Long?): Deferred<*> {
        ended?.let { return it }
        keepStats()
        val closing = link.begin("unsubscribe") {
            put("sub", id)
            putOptions { put("drainMs", drainMs) }
        }
        closing.invokeOnCompletion {
            if (ended == null) ended = closing
            link.readers.remove(id, this)
            wake()
        }
        return closing
    }

    private fun open(request: () -> Unit): Reader {
        if (link.readers.putIfAbsent(id, this) != null) {
            throw RestitchException(ErrorCode.INVALID_STATE, "results() is open already; close it first")
        }
        runCatching(request).onFailure { link.readers.remove(id) }.getOrThrow()
        return this
    }

    companion object {
        fun subscribe(link: Link, filter: Pair<String, JsonElement>, options: JsonElement): Reader {
            val id = link.freshId()
            return Reader(link, id).open {
                link.call("subscribe", id) {
                    put(filter.first, filter.second)
                    put("options", options)
                }
            }
        }

        fun results(link: Link, args: Fields): Reader = Reader(link, RESULTS).open { link.call("results", args = args) }
    }
}
