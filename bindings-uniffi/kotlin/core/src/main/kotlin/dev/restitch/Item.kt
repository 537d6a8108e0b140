package dev.restitch

import dev.restitch.ffi.NativeBody
import dev.restitch.ffi.NativeEvent
import dev.restitch.ffi.NativeGap
import dev.restitch.ffi.NativeOutcome
import dev.restitch.ffi.NativeResponse
import dev.restitch.ffi.NativeWrite
import dev.restitch.internal.Offer
import dev.restitch.internal.json
import dev.restitch.internal.labelsOf
import dev.restitch.internal.toException
import kotlinx.serialization.DeserializationStrategy

/** What every item of a [Stream] has. */
sealed class ItemBase(internal val offer: Offer) {
    /** The app may have seen this item before. */
    val redelivered: Boolean get() = offer.redelivered

    /** 1 the first time that a handler gets it. */
    val attempt: Int get() = offer.attempt

    /** Pass it to [Start.checkpoint] to resume after this item. */
    val checkpoint: String get() = offer.checkpoint.text()

    /** Settles the item. Only [Ack.MANUAL] needs it. */
    fun ack(): Unit = offer.reader.ack(offer)

    /** Settles the item unused. */
    fun discard(): Unit = offer.reader.settle(offer, NativeOutcome.Discard)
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
sealed class Item<out E, out C>(offer: Offer) : ItemBase(offer) {
    class Event<out E> internal constructor(
        offer: Offer,
        private val body: NativeEvent,
        private val decoder: DeserializationStrategy<E>,
    ) : Item<E, Nothing>(offer) {
        private val labels: List<String> by lazy(LazyThreadSafetyMode.PUBLICATION) { labelsOf(body) }

        /** Decoded on first use. Throws [ErrorCode.BAD_EVENT] if [raw] does not fit the type. */
        val event: E by lazy(LazyThreadSafetyMode.PUBLICATION) {
            try {
                json.decodeFromString(decoder, raw)
            } catch (cause: IllegalArgumentException) {
                val message = "event $id cannot be decoded: ${cause.message}"
                throw RestitchException(ErrorCode.BAD_EVENT, message, server = server, cause = cause)
            }
        }

        /** The event's JSON. */
        val raw: String get() = body.json.decodeToString()
        val id: String get() = labels[0]
        val source: Source get() = offer.source

        /** The server that sent it first. */
        val server: String get() = labels[1]

        /** In a custom protocol; otherwise empty. */
        val topic: String get() = labels[2]

        /** As text, so that no digit is lost. Empty if the event has none. */
        val cursor: String get() = labels[3]

        override fun toString(): String = "Event(id=$id, source=$source, redelivered=$redelivered)"
    }

    /** Events from [from] to [to], in the protocol's cursor unit, may be missing. */
    class Gap<out C> internal constructor(offer: Offer, gap: NativeGap, cursorOf: (String) -> C) :
        Item<Nothing, C>(offer) {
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
    class CaughtUp internal constructor(offer: Offer, body: NativeBody.CaughtUp) : Item<Nothing, Nothing>(offer) {
        /** Servers that could not be read. Another [CaughtUp] follows when one has been. */
        val unreachable: List<String> = body.unreachable

        /** In a custom protocol, the topics that the server keeps refusing. */
        val topics: List<String> = body.topics

        override fun toString(): String = "CaughtUp(unreachable=$unreachable, topics=$topics)"
    }
}

/** How a write ended that no caller was waiting for. */
class ResultItem<out R> internal constructor(offer: Offer, write: NativeWrite, resultOf: (NativeResponse) -> R) :
    ItemBase(offer) {
    val id: String = write.id
    val source: Source get() = offer.source

    /** The call was cancelled, and this is what was known by then. */
    val partial: Boolean = write.partial
    val result: R? = write.response?.let(resultOf)
    val error: RestitchException? = write.fault?.toException()
}
