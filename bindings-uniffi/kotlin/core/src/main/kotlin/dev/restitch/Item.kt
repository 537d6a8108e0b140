package dev.restitch

import dev.restitch.ffi.NativeBody
import dev.restitch.ffi.NativeGap
import dev.restitch.internal.Content
import dev.restitch.internal.Receipt

/** What every item of a flow has. */
sealed class ItemBase(internal val content: Content, internal val receipt: Receipt) {
    /** The app may have seen this item before. */
    val redelivered: Boolean get() = content.redelivered

    /** 1 the first time that a handler gets it. */
    val attempt: Int get() = content.attempt

    /** Pass it to [Start.checkpoint] to resume after this item. */
    val checkpoint: String get() = content.checkpoint

    /** Says that the item is handled, so that it does not come again. `handle` and `run` do this for you. */
    fun ack(): Unit = receipt.settle(wasUsed = true)

    /** Settles the item unused. */
    fun discard(): Unit = receipt.settle(wasUsed = false)
}

/** How an event reached the client. */
enum class Source { INITIAL, LIVE, REPLAY, REFRESH, JOURNAL }

/** Later releases may add reasons. */
@JvmInline
value class GapReason(val text: String) {
    override fun toString(): String = text

    companion object {
        val CROWDED: GapReason = GapReason("crowded")
        val UNORDERED: GapReason = GapReason("unordered")
        val REFUSED: GapReason = GapReason("refused")
        val UNREADABLE: GapReason = GapReason("unreadable")
        val MAX_CATCH_UP: GapReason = GapReason("maxCatchUp")
        val CURSOR_TOO_OLD: GapReason = GapReason("cursorTooOld")
        val SKIPPED: GapReason = GapReason("skipped")
        val EPOCH_CHANGED: GapReason = GapReason("epochChanged")
        val NO_CURSOR: GapReason = GapReason("noCursor")
        val OVERFLOW: GapReason = GapReason("overflow")
    }
}

/**
 * One thing from a subscription, with events of type [E] and gap bounds of type [C]. Later releases
 * may add kinds, so give `when` an `else`.
 */
sealed class Item<out E, out C>(content: Content, receipt: Receipt) : ItemBase(content, receipt) {
    class Event<out E> internal constructor(content: Content, receipt: Receipt, private val decode: (Content) -> E) :
        Item<E, Nothing>(content, receipt) {
        @Volatile private var decoded: E? = null

        /** Decoded on first use. Throws [ErrorCode.BAD_EVENT] if [raw] does not fit the type. */
        val event: E get() = decoded ?: decode(content).also { decoded = it }

        /** The event's JSON. */
        val raw: String get() = content.raw
        val id: String get() = content.id
        val source: Source get() = content.source

        /** The server that sent it first. */
        val server: String get() = content.server

        /** In a custom protocol; otherwise empty. */
        val topic: String get() = content.topic

        /** As text, so that no digit is lost. Empty if the event has none. */
        val cursor: String get() = content.cursor

        override fun toString(): String = "Event(id=$id, source=$source, redelivered=$redelivered)"
    }

    /** Events from [from] to [to], in the protocol's cursor unit, may be missing. */
    class Gap<out C> internal constructor(content: Content, receipt: Receipt, gap: NativeGap, cursorOf: (String) -> C) :
        Item<Nothing, C>(content, receipt) {
        /** Null where a custom protocol knows no bound. */
        val from: C? = gap.from?.let(cursorOf)
        val to: C? = gap.to?.let(cursorOf)
        val reason: GapReason = GapReason(gap.reason)

        /** The loss is possible, not proven. */
        val suspected: Boolean = gap.suspected
        val server: String = gap.server

        /** In a custom protocol. */
        val topic: String? = gap.topic

        override fun toString(): String = "Gap(from=$from, to=$to, reason=$reason)"
    }

    /** Everything that the servers had has been given. */
    class CaughtUp internal constructor(content: Content, receipt: Receipt, body: NativeBody.CaughtUp) :
        Item<Nothing, Nothing>(content, receipt) {
        /** Servers that could not be read. Another [CaughtUp] follows when one has been. */
        val unreachable: List<String> = body.unreachable

        /** In a custom protocol, the topics that the server keeps refusing. */
        val topics: List<String> = body.topics

        override fun toString(): String = "CaughtUp(unreachable=$unreachable, topics=$topics)"
    }
}

/** How a write ended that no caller was waiting for. */
class ResultItem<out R> internal constructor(
    content: Content,
    receipt: Receipt,
    val id: String,
    /** The call was cancelled, and this is what was known by then. */
    val partial: Boolean,
    val result: R?,
    val error: RestitchException?,
) : ItemBase(content, receipt) {
    val source: Source get() = content.source
}
