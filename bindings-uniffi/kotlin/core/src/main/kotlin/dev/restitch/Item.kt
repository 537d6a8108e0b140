package dev.restitch

import dev.restitch.ffi.NativeOutcome
import dev.restitch.ffi.checkpointText
import dev.restitch.internal.Offer
import dev.restitch.internal.Part
import dev.restitch.internal.json
import kotlinx.serialization.DeserializationStrategy
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.JsonPrimitive
import kotlinx.serialization.json.contentOrNull
import kotlinx.serialization.json.decodeFromJsonElement
import kotlinx.serialization.json.jsonArray
import kotlinx.serialization.json.jsonPrimitive

/** What every item of a [Stream] has. */
sealed class ItemBase(internal val offer: Offer) {
    /** The app may have seen this item before. */
    val redelivered: Boolean get() = offer.redelivered

    /** 1 the first time that a handler gets it. */
    val attempt: Int get() = offer.attempt

    /** Pass it to [Start.checkpoint] to resume after this item. */
    val checkpoint: String get() = checkpointText(offer.bytes(Part.CHECKPOINT))

    /** Settles the item. Only [Ack.MANUAL] needs it. */
    fun ack(): Unit = offer.reader.ack(offer)

    /** Settles the item unused. */
    fun discard(): Unit = offer.reader.settle(offer, NativeOutcome.DISCARD, "")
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
    class Event<out E> internal constructor(offer: Offer, private val decoder: DeserializationStrategy<E>) :
        Item<E, Nothing>(offer) {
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
        val raw: String get() = offer.text(Part.PAYLOAD)
        val id: String get() = offer.text(Part.ID)
        val source: Source get() = offer.source

        /** The server that sent it first. */
        val server: String get() = offer.text(Part.SERVER)

        /** In a custom protocol; otherwise empty. */
        val topic: String get() = offer.text(Part.TOPIC)

        /** As text, so that no digit is lost. Empty if the event has none. */
        val cursor: String get() = offer.text(Part.CURSOR)

        override fun toString(): String = "Event(id=$id, source=$source, redelivered=$redelivered)"
    }

    /** Events from [from] to [to], in the protocol's cursor unit, may be missing. */
    class Gap<out C> internal constructor(offer: Offer, fields: JsonObject, cursorOf: (String) -> C) :
        Item<Nothing, C>(offer) {
        /** Null where a custom protocol knows no bound. */
        val from: C? = fields.text("from")?.let(cursorOf)
        val to: C? = fields.text("to")?.let(cursorOf)
        val reason: GapReason = GapReason(fields.text("reason").orEmpty())

        /** The loss is possible, not proven. */
        val suspected: Boolean = fields.text("suspected").toBoolean()
        val server: String = fields.text("server").orEmpty()

        /** In a custom protocol. */
        val topic: String? = fields.text("topic")

        override fun toString(): String = "Gap(from=$from, to=$to, reason=$reason)"
    }

    /** Everything that the servers had has been given. */
    class CaughtUp internal constructor(offer: Offer, fields: JsonObject) : Item<Nothing, Nothing>(offer) {
        /** Servers that could not be read. Another [CaughtUp] follows when one has been. */
        val unreachable: List<String> = fields.getValue("unreachable").jsonArray.map { it.jsonPrimitive.content }

        /** In a custom protocol, the topics that the server keeps refusing. */
        val topics: List<String> = fields["topics"]?.jsonArray.orEmpty().map { it.jsonPrimitive.content }

        override fun toString(): String = "CaughtUp(unreachable=$unreachable, topics=$topics)"
    }
}

/** How a write ended that no caller was waiting for. */
class ResultItem<out R> internal constructor(offer: Offer, fields: JsonObject, decoder: DeserializationStrategy<R>) :
    ItemBase(offer) {
    val id: String = fields.text("id").orEmpty()
    val source: Source get() = offer.source

    /** The call was cancelled, and this is what was known by then. */
    val partial: Boolean = fields.text("partial").toBoolean()
    val result: R? = fields["result"]?.let { json.decodeFromJsonElement(decoder, it) }
    val error: RestitchException? = fields["error"]?.let { json.decodeFromJsonElement(it) }
}

private fun JsonObject.text(name: String): String? = when (val value: JsonElement? = get(name)) {
    is JsonPrimitive -> value.contentOrNull
    else -> value?.toString()
}
