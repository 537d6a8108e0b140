package checks

import dev.restitch.ConnectionState
import dev.restitch.ErrorCode
import dev.restitch.Item
import dev.restitch.Source
import dev.restitch.SyncResult
import dev.restitch.jetstream.Commit
import dev.restitch.jetstream.JetstreamEvent
import dev.restitch.jetstream.JetstreamFilter
import dev.restitch.jetstream.JetstreamKind
import dev.restitch.nostr.EventTemplate
import dev.restitch.test.FakeCustomClient
import dev.restitch.test.FakeJetstreamClient
import dev.restitch.test.FakeNostrClient
import dev.restitch.test.caughtUpItem
import dev.restitch.test.eventItem
import dev.restitch.test.gapItem
import dev.restitch.test.nostrEvent
import dev.restitch.test.resultItem
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.onEach
import kotlinx.coroutines.test.runTest
import kotlinx.serialization.builtins.serializer
import kotlinx.serialization.json.JsonPrimitive
import org.junit.Assert.assertEquals
import org.junit.Assert.assertTrue
import org.junit.Test
import kotlin.time.Duration.Companion.hours

/** The chat example's tests cover the rest of the Nostr fake. */
class FakesTest {
    @Test fun `an item comes again until it is acknowledged, and then as history`() = runTest {
        val client = FakeCustomClient().apply { repeat(3) { emit("line", it, Int.serializer()) } }
        client.emit("other", JsonPrimitive(9))
        fun line(replay: Boolean = false) = client.items(LINE, Int.serializer(), replay) { name = "line" }
        line().onEach { if (it is Item.Event && it.event == 0) it.ack() }.firstEvents(2)
        assertEquals(listOf(1 to true, 2 to false), line().firstEvents(2).map { it.event to it.redelivered })
        assertEquals(0 to Source.JOURNAL, line(replay = true).firstEvents(1).single().run { event to source })
        assertEquals(listOf(JsonPrimitive(0)) to 0, client.acknowledged.map { it.event } to client.collectors)
        client.forget("line")
        assertEquals(0 to false, line().firstEvents(1).single().run { event to redelivered })
    }

    @Test fun `a write fails or waits while the fake is offline`() = runTest {
        val client = FakeCustomClient().apply { reply = { it.values["value"] } }
        client.setState(ConnectionState.RECONNECTING)
        assertFails(ErrorCode.NOT_CONNECTED) { client.write("line", JsonPrimitive(0)) }
        for (id in 1..2) assertTrue(client.write("line", JsonPrimitive(id), outbox = true, id = "$id").queued)
        assertTrue(client.outbox.cancel("1"))
        client.setState(ConnectionState.CONNECTED)
        assertEquals(JsonPrimitive(2), client.outbox.result("2").reply)
        assertEquals(ErrorCode.CANCELLED, client.results().first().error?.code)
        assertEquals(listOf("2"), client.calls.map { it.id })
    }

    @Test fun `the Jetstream fake filters and decodes`() = runTest {
        val client = FakeJetstreamClient()
        for ((index, collection) in listOf("app.like", "feed.post").withIndex()) {
            val commit = Commit("rev", Commit.Operation.CREATE, collection, "key", Numbered(index))
            client.emit(
                JetstreamEvent("did:a", 1L + index, JetstreamKind.COMMIT, commit = commit),
                Numbered.serializer(),
            )
        }
        client.emitCaughtUp()
        val list = client.list(JetstreamFilter(listOf("feed.*")), Numbered.serializer(), backgroundScope)
        assertEquals(listOf(Numbered(1)), list.first { it.isCaughtUp }.events.map { it.commit?.record })
    }

    @Test fun `the Nostr fake pages, counts and gives up a sync on virtual time`() = runTest {
        val client = FakeNostrClient().apply { repeat(3) { emit(nostrEvent("$it", createdAt = 1L + it)) } }
        val first = client.query(listOf(NOTES), limit = 2)
        val second = client.query(listOf(NOTES), before = first.next, limit = 2)
        assertEquals(listOf("2", "1", "0") to null, (first.events + second.events).map { it.content } to second.next)
        assertEquals(3L, client.count(listOf(NOTES)).count)
        client.setState(ConnectionState.RECONNECTING)
        client.publish(EventTemplate(1), outbox = true)
        assertEquals(SyncResult(caughtUp = false, unsent = 1), client.syncAndClose(1.hours))
        assertFails(ErrorCode.CLOSED) { client.connected() }
    }

    @Test fun `items can be made by hand`() {
        val settled = ArrayList<Boolean>()
        val note = nostrEvent("hello")
        assertEquals(note to note.id, eventItem(note, onSettled = settled::add).apply { ack() }.run { event to id })
        assertEquals(1L to 2L, gapItem(1L, 2L, onSettled = settled::add).apply { discard() }.run { from to to })
        assertEquals(listOf(true, false), settled)
        assertEquals(listOf("wss://a"), caughtUpItem(listOf("wss://a")).unreachable)
        assertEquals("reply", resultItem("id", "reply").result)
    }
}
