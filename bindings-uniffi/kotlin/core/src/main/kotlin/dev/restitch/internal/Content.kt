// What an item is made of, wherever it comes from: the core, an earlier collection or a fake.

package dev.restitch.internal

import dev.restitch.ErrorCode
import dev.restitch.Item
import dev.restitch.RestitchException
import dev.restitch.Source
import dev.restitch.ffi.NativeBody
import kotlinx.serialization.DeserializationStrategy

internal interface Content {
    val attempt: Int
    val source: Source
    val redelivered: Boolean
    val checkpoint: String

    /** Null for an event, which has the five members below. */
    val body: NativeBody?
    val id: String
    val server: String
    val topic: String
    val cursor: String
    val raw: String
}

/** Content that the app may have seen. */
internal class Repeated(content: Content, override val source: Source = content.source) : Content by content {
    override val redelivered: Boolean get() = true
}

/** Hears what became of one item. */
internal fun interface Receipt {
    fun settle(wasUsed: Boolean)
}

internal val NO_RECEIPT = Receipt {}

internal fun interface ItemMaker<out I> {
    fun make(content: Content, receipt: Receipt): I
}

internal fun <E, C> itemMaker(decoder: DeserializationStrategy<E>, cursorOf: (String) -> C): ItemMaker<Item<E, C>> {
    val decode = { content: Content -> decode(content, decoder) }
    return ItemMaker { content, receipt ->
        when (val body = content.body) {
            null -> Item.Event(content, receipt, decode)
            is NativeBody.Gap -> Item.Gap(content, receipt, body.gap, cursorOf)
            is NativeBody.CaughtUp -> Item.CaughtUp(content, receipt, body)
            is NativeBody.Write -> error("results have a stream of their own")
        }
    }
}

private fun <E> decode(content: Content, decoder: DeserializationStrategy<E>): E = try {
    json.decodeFromString(decoder, content.raw)
} catch (cause: IllegalArgumentException) {
    val message = "event ${content.id} cannot be decoded: ${cause.message}"
    throw RestitchException(ErrorCode.BAD_EVENT, message, server = content.server, cause = cause)
}
