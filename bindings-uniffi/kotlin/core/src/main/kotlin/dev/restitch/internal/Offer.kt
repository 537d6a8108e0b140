// Items that a consumer holds until the core starts them.

package dev.restitch.internal

import dev.restitch.Item
import dev.restitch.ItemBase
import dev.restitch.ResultItem
import dev.restitch.Source
import dev.restitch.ffi.NativeBody
import dev.restitch.ffi.NativeEvent
import dev.restitch.ffi.NativeItem
import dev.restitch.ffi.NativeResponse
import dev.restitch.ffi.checkpointText
import kotlinx.serialization.DeserializationStrategy

/** An item's checkpoint, as a step from an earlier one. Its text is put together only when it is asked for. */
internal class Checkpoint(private val previous: Checkpoint?, private val step: ByteArray) {
    fun text(): String = checkpointText(generateSequence(this) { it.previous }.map { it.step }.toList().asReversed())

    fun followedBy(item: NativeItem): Checkpoint = when {
        item.startsCheckpoint -> Checkpoint(null, item.checkpointStep)
        item.checkpointStep.isEmpty() -> this
        else -> Checkpoint(this, item.checkpointStep)
    }
}

private const val LABEL_SEPARATOR = 0xff.toByte()

/** An event's id, server, topic and cursor. */
internal fun labelsOf(event: NativeEvent): List<String> = buildList {
    var start = 0
    for (end in 0..event.labels.size) {
        if (end == event.labels.size || event.labels[end] == LABEL_SEPARATOR) {
            add(event.labels.decodeToString(start, end))
            start = end + 1
        }
    }
}

internal class Offer(val reader: Reader, private val native: NativeItem, val checkpoint: Checkpoint) {
    val token: Long get() = native.token
    val attempt: Int get() = native.attempt.toInt()
    val source: Source get() = native.source.twin()
    val redelivered: Boolean get() = native.redelivered
    var item: ItemBase? = null

    /** What `key` threw. It fails the item, as the handler would have. */
    var keyFailure: Throwable? = null

    fun <E, C> toItem(decoder: DeserializationStrategy<E>, cursorOf: (String) -> C): Item<E, C> =
        when (val body = native.body) {
            is NativeBody.Event -> Item.Event(this, body.event, decoder)
            is NativeBody.Gap -> Item.Gap(this, body.gap, cursorOf)
            is NativeBody.CaughtUp -> Item.CaughtUp(this, body)
            is NativeBody.Write -> error("results have a stream of their own")
        }

    fun <R> toResult(resultOf: (NativeResponse) -> R) =
        ResultItem(this, (native.body as NativeBody.Write).write, resultOf)
}
