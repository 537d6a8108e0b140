// Items that a consumer holds until their turns, read in place from a batch. bindings-uniffi/src/batch.rs has the layout.

package dev.restitch.internal

import dev.restitch.ItemBase
import dev.restitch.Source
import dev.restitch.ffi.NativeBody
import dev.restitch.ffi.checkpointText
import java.nio.ByteBuffer

private const val ATTEMPT_AT = 8
private const val KIND_AT = 12
private const val SOURCE_AT = 13
private const val REDELIVERED_AT = 14
private const val STARTS_CHECKPOINT_AT = 15
private const val LENGTHS_AT = 16
private const val HEADER_BYTES = 40

private const val ID = 0
private const val SERVER = 1
private const val TOPIC = 2
private const val CURSOR = 3
private const val STEP = 4
private const val JSON = 5
private const val PARTS = 6

/** An item's checkpoint, as a step from an earlier one. Its text is put together only when it is asked for. */
internal class Checkpoint(private val previous: Checkpoint?, private val step: ByteArray) {
    fun text(): String = checkpointText(generateSequence(this) { it.previous }.map { it.step }.toList().asReversed())
}

/** The item that starts at [start]. If it is no event, it takes the next of [bodies]. */
internal class Offer(
    val reader: Reader,
    private val batch: ByteBuffer,
    private val start: Int,
    bodies: Iterator<NativeBody>,
    previous: Checkpoint,
) : Content,
    Receipt {
    val token: Long = batch.getLong(start)
    val size: Int = startOf(PARTS) - start
    val position: Checkpoint = when {
        isSet(STARTS_CHECKPOINT_AT) -> Checkpoint(null, step())
        lengthOf(STEP) == 0 -> previous
        else -> Checkpoint(previous, step())
    }
    override val body: NativeBody? = if (isSet(KIND_AT)) bodies.next() else null
    override val attempt: Int get() = batch.getInt(start + ATTEMPT_AT)
    override val source: Source get() = Source.entries[batch.get(start + SOURCE_AT).toInt()]
    override val redelivered: Boolean get() = isSet(REDELIVERED_AT)
    override val checkpoint: String get() = position.text()
    override val id: String get() = text(ID)
    override val server: String get() = text(SERVER)
    override val topic: String get() = text(TOPIC)
    override val cursor: String get() = text(CURSOR)
    override val raw: String get() = text(JSON)

    /** A key and a handler share one item, so that its event is decoded once. */
    var item: ItemBase? = null

    /** What `key` threw. It fails the item, as the handler would have. */
    var keyFailure: Throwable? = null

    override fun settle(wasUsed: Boolean) = if (wasUsed) reader.queueAck(this) else reader.discard(this)

    private fun isSet(at: Int) = batch.get(start + at).toInt() != 0

    private fun lengthOf(part: Int) = batch.getInt(start + LENGTHS_AT + Int.SIZE_BYTES * part)

    private fun startOf(part: Int): Int {
        var at = start + HEADER_BYTES
        for (earlier in 0 until part) at += lengthOf(earlier)
        return at
    }

    private fun text(part: Int) = String(batch.array(), startOf(part), lengthOf(part), Charsets.UTF_8)

    private fun step() = batch.array().copyOfRange(startOf(STEP), startOf(JSON))
}
