package dev.restitch.internal

import dev.restitch.ErrorCode
import dev.restitch.ItemBase
import dev.restitch.ItemFlow
import dev.restitch.RestitchException
import dev.restitch.ffi.NativeAck
import dev.restitch.ffi.NativeFilter
import dev.restitch.ffi.NativeRequest
import kotlinx.coroutines.flow.FlowCollector
import kotlinx.coroutines.flow.flow
import java.util.concurrent.atomic.AtomicBoolean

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
    private val isCollected = AtomicBoolean()
    private val hasStarted = AtomicBoolean()
    override val status = watch.status

    init {
        checkItemOptions(request.options.ack == NativeAck.ON_NEXT, replay, request.options.name)
    }

    override suspend fun collect(collector: FlowCollector<I>) = flow {
        // A second collector at the same time must not disturb the first one's place or status.
        val isFirst = !isCollected.getAndSet(true)
        val watch = if (isFirst) watch else StatusWatch()
        try {
            watch.endingWith {
                when (request.options.name) {
                    null -> emitOwn(if (isFirst) bookmark else request.newBookmark(), watch)
                    else -> emitShared(watch)
                }
            }
        } finally {
            if (isFirst) isCollected.set(false)
        }
    }.collect(collector)

    private suspend fun FlowCollector<I>.emitOwn(bookmark: Bookmark, watch: StatusWatch) {
        link.awaitCore()
        val unacknowledged = request.from(bookmark).run { copy(options = options.copy(ack = null)) }
        val reader = unlessClosed { Reader.subscribe(link, unacknowledged) } ?: return
        reader.use {
            watch.follow(reader)
            reader.attach(NativeRequest.Iterate(reader.sub, replay = false))
            bookmark.emitAll(reader, isManual = false, maker, this)
        }
    }

    private suspend fun FlowCollector<I>.emitShared(watch: StatusWatch) {
        val own = if (hasStarted.get()) request.resumed() else request
        val manual = own.copy(options = own.options.copy(ack = NativeAck.MANUAL))
        link.hubs.collect(manual, { Member(owner = this@ColdItems, replay) }, watch) { (content, receipt) ->
            hasStarted.set(true)
            emit(maker.make(content, receipt))
        }
    }
}
