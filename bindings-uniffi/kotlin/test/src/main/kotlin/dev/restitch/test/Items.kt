// Items and events for code that takes them as arguments.

package dev.restitch.test

import dev.restitch.GapReason
import dev.restitch.Item
import dev.restitch.RestitchException
import dev.restitch.ResultItem
import dev.restitch.Source
import dev.restitch.ffi.NativeBody
import dev.restitch.ffi.NativeGap
import dev.restitch.internal.Content
import dev.restitch.nostr.NostrEvent
import java.security.MessageDigest

/** The server of every fake item. */
const val FAKE_SERVER: String = "wss://fake.invalid"

internal class FakeContent(
    override val body: NativeBody? = null,
    override val raw: String = "",
    override val id: String = "",
    override val topic: String = "",
    override val cursor: String = "",
    override val source: Source = Source.LIVE,
    override val redelivered: Boolean = false,
) : Content {
    override val attempt = 1
    override val server = FAKE_SERVER
    override val checkpoint get() = "after $id"
}

internal fun gapBody(from: Any?, to: Any?, reason: GapReason, suspected: Boolean, topic: String?) =
    NativeBody.Gap(NativeGap(from?.toString(), to?.toString(), reason.text, suspected, FAKE_SERVER, topic))

/** [onSettled] hears `true` from `ack()`, and `false` from `discard()`. */
fun <E> eventItem(
    event: E,
    id: String = (event as? NostrEvent)?.id.orEmpty(),
    source: Source = Source.LIVE,
    redelivered: Boolean = false,
    topic: String = "",
    cursor: String = "",
    raw: String = "",
    onSettled: (Boolean) -> Unit = {},
): Item.Event<E> = Item.Event(FakeContent(null, raw, id, topic, cursor, source, redelivered), onSettled) { event }

fun <C : Any> gapItem(
    from: C?,
    to: C?,
    reason: GapReason = GapReason.CURSOR_TOO_OLD,
    suspected: Boolean = false,
    topic: String? = null,
    onSettled: (Boolean) -> Unit = {},
): Item.Gap<C> {
    val body = gapBody(from, to, reason, suspected, topic)
    return Item.Gap(FakeContent(body), onSettled, body.gap) { checkNotNull(if (it == body.gap.from) from else to) }
}

fun caughtUpItem(unreachable: List<String> = emptyList(), topics: List<String> = emptyList()): Item.CaughtUp {
    val body = NativeBody.CaughtUp(unreachable, topics)
    return Item.CaughtUp(FakeContent(body), {}, body)
}

fun <R> resultItem(
    id: String,
    result: R? = null,
    error: RestitchException? = null,
    onSettled: (Boolean) -> Unit = {},
): ResultItem<R> = ResultItem(FakeContent(id = id), onSettled, id, partial = false, result, error)

/** An event without a valid signature. Equal arguments give the same id. */
fun nostrEvent(
    content: String,
    kind: Int = 1,
    tags: List<List<String>> = emptyList(),
    createdAt: Long = 0,
    pubkey: String = "f".repeat(64),
): NostrEvent {
    val digest = MessageDigest.getInstance("SHA-256").digest("$pubkey $createdAt $kind $tags $content".toByteArray())
    return NostrEvent(digest.joinToString("") { "%02x".format(it) }, pubkey, createdAt, kind, tags, content, "")
}
