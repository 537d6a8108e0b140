package checks

import dev.restitch.ErrorCode
import dev.restitch.jetstream.JetstreamFilter
import dev.restitch.memoryStore
import dev.restitch.nostr.EventTemplate
import dev.restitch.nostr.Filter
import dev.restitch.nostr.Signer
import kotlinx.serialization.builtins.serializer
import kotlinx.serialization.json.JsonPrimitive
import org.junit.Assert.assertEquals
import org.junit.Assert.assertTrue
import org.junit.Test

class WritesTest : Checks() {
    @Test fun `the manual's post gives each note its own result`() = test {
        val relay = Server("punctual")
        val keys = Signer { sign(if (it.content == "fresh") it else it.copy(createdAt = 1)) }
        val state = memoryStore()
        val results = listOf("fresh", "stale", "also stale").map { post(it, relay.url, keys, state) }
        assertEquals(listOf(true, false, false), results)
    }

    @Test fun `a cleared outbox sends nothing`() = test {
        val notes = nostr(Server("relay").url).apply { pause() }
        assertTrue(notes.publish(sign(EventTemplate(1, "dropped")), outbox = true).queued)
        notes.outbox.clear()
        notes.apply { resume() }.connected()
        notes.publish(sign(EventTemplate(1, "kept")))
        assertEquals(listOf("kept"), notes.query(listOf(NOTES)).events.map { it.content })

        val plant = plant(Server("plant").url).apply { pause() }
        assertTrue(plant.write("line", JsonPrimitive(1), outbox = true).queued)
        plant.outbox.clear()
        plant.apply { resume() }.connected()
        plant.write("line", JsonPrimitive(2))
        assertEquals(2, plant.subscribe(LINE, Int.serializer()) { cursor = "0" }.firstEvents(1).single().event)
    }

    @Test fun `a write beyond maxWaitingWrites is refused`() = test {
        val plant = plant(Server("plant").url) { maxWaitingWrites = 1 }.apply { pause() }
        assertTrue(plant.write("line", JsonPrimitive(1), outbox = true).queued)
        assertFails(ErrorCode.LIMIT_EXCEEDED) { plant.write("line", JsonPrimitive(2), outbox = true) }
    }

    @Test fun `a number that is no date or no JSON is an invalid argument`() = test {
        val plant = plant(Server("plant").url)
        assertFails(ErrorCode.INVALID_ARGUMENT) { plant.write("line", JsonPrimitive(Double.NaN)) }
        val notes = nostr(Server("relay").url)
        assertFails(ErrorCode.INVALID_ARGUMENT) { notes.subscribe(Filter(since = Long.MIN_VALUE)) }
        assertFails(ErrorCode.INVALID_ARGUMENT) { notes.query(listOf(NOTES), before = -1) }
        assertFails(ErrorCode.INVALID_ARGUMENT) { jetstream(NOWHERE).subscribe(JetstreamFilter(cursor = -1)) }
    }
}
