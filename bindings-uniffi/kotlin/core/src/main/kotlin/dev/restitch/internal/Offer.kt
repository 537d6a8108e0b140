// Items, read from the batches that the core's `encode_batch` writes. Nothing is decoded until it is used.

package dev.restitch.internal

import dev.restitch.Item
import dev.restitch.ItemBase
import dev.restitch.Source
import kotlinx.serialization.DeserializationStrategy
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.jsonObject
import java.nio.ByteBuffer
import java.nio.ByteOrder

private const val ATTEMPT_AT = 8
private const val KIND_AT = 12
private const val SOURCE_AT = 13
private const val REDELIVERED_AT = 14
private const val LENGTHS_AT = 16
private const val HEADER_BYTES = 40

private enum class Kind { EVENT, GAP, CAUGHT_UP, RESULT }

internal enum class Part { ID, SERVER, TOPIC, CURSOR, CHECKPOINT, PAYLOAD }

internal class Offer(val reader: Reader, private val batch: ByteBuffer, private val at: Int) {
    val token: Long get() = batch.getLong(at)
    val attempt: Int get() = batch.getInt(at + ATTEMPT_AT)
    private val kind: Kind get() = Kind.entries[byteAt(KIND_AT)]
    val source: Source get() = Source.entries[byteAt(SOURCE_AT)]
    val redelivered: Boolean get() = byteAt(REDELIVERED_AT) == 1
    val end: Int get() = startOf(Part.entries.size)
    var item: ItemBase? = null

    /** What `key` threw. It fails the item, as the handler would have. */
    var keyFailure: Throwable? = null

    private fun byteAt(offset: Int): Int = batch.get(at + offset).toInt()

    private fun lengthOf(part: Int): Int = batch.getInt(at + LENGTHS_AT + Int.SIZE_BYTES * part)

    private fun startOf(part: Int): Int {
        var start = at + HEADER_BYTES
        for (before in 0 until part) start += lengthOf(before)
        return start
    }

    fun bytes(part: Part): ByteArray = batch.array().copyOfRange(startOf(part.ordinal), startOf(part.ordinal + 1))

    fun text(part: Part): String = String(batch.array(), startOf(part.ordinal), lengthOf(part.ordinal), Charsets.UTF_8)

    fun fields(): JsonObject = json.parseToJsonElement(text(Part.PAYLOAD)).jsonObject

    fun <E, C> toItem(decoder: DeserializationStrategy<E>, cursorOf: (String) -> C): Item<E, C> = when (kind) {
        Kind.EVENT -> Item.Event(this, decoder)
        Kind.GAP -> Item.Gap(this, fields(), cursorOf)
        Kind.CAUGHT_UP -> Item.CaughtUp(this, fields())
        Kind.RESULT -> error("results have a stream of their own")
    }
}

internal fun readBatch(reader: Reader, bytes: ByteArray): List<Offer> {
    val batch = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN)
    val offers = ArrayList<Offer>()
    var at = 0
    while (at < bytes.size) at = Offer(reader, batch, at).also(offers::add).end
    return offers
}
