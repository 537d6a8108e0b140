package checks

import dev.restitch.ErrorCode
import dev.restitch.Item
import dev.restitch.nostr.CountStatus
import dev.restitch.nostr.EventTemplate
import dev.restitch.nostr.Filter
import dev.restitch.nostr.PublishStatus
import dev.restitch.nostr.normalizeUrl
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.launch
import kotlinx.serialization.json.JsonPrimitive
import org.junit.Assert.assertEquals
import org.junit.Assert.assertFalse
import org.junit.Assert.assertTrue
import org.junit.Test
import java.util.concurrent.CopyOnWriteArrayList

class RelayLayerTest : Checks() {
    private fun tagged(topic: String) = Filter(tags = mapOf("t" to listOf(topic)))

    @Test fun `each relay is asked for its own route`() = test {
        val (one, two) = List(2) { Server("relay").url }
        val client = nostr(one).apply { connected() }
        for ((name, relay) in listOf("1" to one, "2" to two)) {
            for (topic in listOf("a", "b")) {
                client.publish(sign(EventTemplate(1, topic + name, listOf(listOf("t", topic)))), listOf(relay))
            }
        }
        val feed = client.subscribe(NOTES) { routes = mapOf(one to tagged("a"), "no relay" to NOTES) }
        val seen = CopyOnWriteArrayList<String>()
        launch { feed.collect { if (it is Item.Event) seen += it.event.content } }
        until { seen.size == 1 }
        val routes = mapOf(one to tagged("a"), two to tagged("b"))
        feed.update(listOf(NOTES), routes = routes)
        until { seen.size == 2 }
        assertEquals(listOf("a1", "b2"), seen)
        awaitReport(ErrorCode.INVALID_ARGUMENT, "no relay")

        val page = client.query(listOf(NOTES), routes = routes)
        val where = page.events.associate { it.content to page.seenOn[it.id] }
        assertEquals(mapOf("a1" to listOf(one), "b2" to listOf(two)), where)
        assertEquals(emptyList<String>(), page.unreachable)
        feed.close()
    }

    @Test fun `a count says that a relay lacks it, and a URL is normalised`() = test {
        val result = nostr(Server("relay").url).count(listOf(NOTES))
        assertEquals(null to listOf(CountStatus.UNSUPPORTED), result.count to result.relays.map { it.status })
        assertEquals("wss://relay.example", normalizeUrl("WSS://Relay.Example/"))
        assertFails(ErrorCode.INVALID_ARGUMENT) { normalizeUrl("ftp://relay.example") }
    }

    @Test fun `queued posts are listed, watched, cancelled and awaited`() = test {
        val client = nostr(Server("relay").url).apply { pause() }
        val (dropped, kept) = listOf("dropped", "kept").map { sign(EventTemplate(1, it)) }
        listOf(dropped, kept).forEach { client.publish(it, outbox = true) }
        assertEquals(listOf(dropped, kept), client.outbox.list().map { it.event })
        assertTrue(client.outbox.cancel(dropped.id))
        assertFalse(client.outbox.cancel(dropped.id))
        assertEquals(PublishStatus.QUEUED, client.outbox.watch().first().single().relays.single().status)
        val watching = launch { client.outbox.watch().toList() }
        client.resume()
        assertTrue(client.outbox.result(kept.id).accepted)
        client.outbox.watch().first { it.isEmpty() }
        assertEquals(listOf(kept), client.query(listOf(NOTES)).events)
        client.closeAndJoin()
        watching.join()
    }

    @Test fun `a custom write is listed with its values`() = test {
        val plant = plant(Server("plant").url).apply { pause() }
        plant.write("line", JsonPrimitive(1), outbox = true, id = "w")
        val write = plant.outbox.list().single()
        assertEquals(listOf("w", "write", JsonPrimitive(1)), listOf(write.id, write.name, write.values["value"]))
        plant.resume()
        assertFalse(plant.outbox.result("w").queued)
    }
}
