package dev.restitch.internal

import dev.restitch.GapReason
import dev.restitch.ffi.NativeBody
import dev.restitch.ffi.NativeGap

/** The range of the items that a reader can no longer be given. */
internal class Missed(private val first: Content, private val from: Long?, private val to: Long?) {
    fun toGap(suspected: Boolean): Content = object : Content by first {
        override val redelivered = false
        override val body = NativeBody.Gap(
            NativeGap(from?.toString(), to?.toString(), GapReason.OVERFLOW.text, suspected, first.server, null),
        )
    }

    fun with(place: Long?) = if (place == null || from == null || to == null) {
        Missed(first, null, null)
    } else {
        Missed(first, minOf(from, place), maxOf(to, place))
    }
}

/** The cursors of several topics have no common order, and a gap has no cursor. Those leave the range open. */
internal fun Missed?.and(content: Content): Missed {
    val place = content.cursor.toLongOrNull()?.takeIf { content.topic.isEmpty() }
    return this?.with(place) ?: Missed(content, place, place)
}
