package dev.restitch.internal

import dev.restitch.ErrorCode
import dev.restitch.ItemBase
import dev.restitch.ItemFlow
import dev.restitch.RestitchException
import dev.restitch.ffi.NativeAck
import dev.restitch.ffi.NativeFilter
import dev.restitch.ffi.NativeRequest
import kotlinx.coroutines.Job
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.FlowCollector
import kotlinx.coroutines.flow.flow
import java.util.concurrent.atomic.AtomicBoolean
import java.util.concurrent.atomic.AtomicReference

internal fun checkItemOptions(isOnNext: Boolean, replay: Boolean, name: String?) {
    if (isOnNext) {
        val message = "ack must not be ON_NEXT, which counts a buffered item as handled; use handle or item.ack()"
        throw RestitchException(ErrorCode.INVALID_ARGUMENT, message, "ack")
    } else if (replay && name == null) {
        throw RestitchException(ErrorCode.INVALID_ARGUMENT, "name must be set for replay", "name")
    }
}

internal fun NativeRequest.Subscribe.newBookmark() = Bookmark(dropsRepeats = filter is NativeFilter.Nostr)

internal fun NativeRequest.Subscribe.from(bookmark: Bookmark) =
    copy(options = options.copy(start = bookmark.checkpoint ?: options.start))

/** What `items` gives: a subscription for as long as it is collected. */
internal class ColdItems<I : ItemBase>(
    private val link: Link,
    private val request: NativeRequest.Subscribe,
    private val replay: Boolean,
    private val maker: ItemMaker<I>,
) : ItemFlow<I> {
    private val watch = StatusWatch()
    private val bookmark = request.newBookmark()
    private val seat = Seat(takesGaps = !replay)
    private val turn = AtomicReference<Turn?>()
    private val hasStarted = AtomicBoolean()
    override val status = watch.status

    init {
        checkItemOptions(request.options.ack == NativeAck.ON_NEXT, replay, request.options.name)
    }

    /** Returns once a list with another filter waits for the name. */
    suspend fun awaitRival(): Unit = link.hubs.awaitRival(request.options.name)

    override suspend fun collect(collector: FlowCollector<I>) = flow {
        repeatingDropped(maker) { read(it, isList = false) }
    }.collect(collector)

    /** A list takes every item at once, and waits for a name that is in other use. */
    fun forList(): Flow<I> = flow { read(PlainOutlet(maker, this), isList = true) }

    private suspend fun read(outlet: Outlet, isList: Boolean) {
        // A second collector at the same time must not disturb the first one's place or status.
        val own = takeTurn()
        val watch = if (own != null) watch else StatusWatch()
        try {
            watch.endingWith {
                when (request.options.name) {
                    null -> readOwn(if (own != null) bookmark else request.newBookmark(), watch, outlet)
                    else -> readShared(watch, outlet, isList)
                }
            }
        } finally {
            if (own != null) turn.set(null)
            own?.ended?.complete()
        }
    }

    /** Null if another collector has it. One that is cancelled is only unwinding, so this waits for it. */
    private suspend fun takeTurn(): Turn? {
        val own = Turn(currentCoroutineContext()[Job])
        while (!turn.compareAndSet(null, own)) {
            val other = turn.get() ?: continue
            if (other.collector?.isCancelled != true) return null
            other.ended.join()
        }
        return own
    }

    private suspend fun readOwn(bookmark: Bookmark, watch: StatusWatch, outlet: Outlet) {
        link.awaitCore()
        val unacknowledged = request.from(bookmark).run { copy(options = options.copy(ack = null)) }
        val reader = unlessClosed { Reader.subscribe(link, unacknowledged) } ?: return
        reader.use {
            watch.follow(reader)
            reader.attach(NativeRequest.Iterate(reader.sub, replay = false))
            bookmark.emitAll(reader, isManual = false, outlet)
        }
    }

    private suspend fun readShared(watch: StatusWatch, outlet: Outlet, isList: Boolean) {
        val own = if (hasStarted.get()) request.resumed() else request
        val manual = own.copy(options = own.options.copy(ack = NativeAck.MANUAL))
        val noting = object : Outlet by outlet {
            override suspend fun give(content: Content, receipt: Receipt) {
                hasStarted.set(true)
                outlet.give(content, receipt)
            }
        }
        link.hubs.collect(manual, { Member(seat, replay, waitsForName = isList) }, watch, noting)
    }
}

private class Turn(val collector: Job?) {
    val ended = Job()
}
