package checks

import dev.restitch.CatchUp
import dev.restitch.ErrorCode
import dev.restitch.GapReason
import dev.restitch.Item
import dev.restitch.Source
import dev.restitch.Start
import dev.restitch.jetstream.Commit
import dev.restitch.jetstream.JetstreamFilter
import dev.restitch.jetstream.JetstreamItem
import dev.restitch.jetstream.JetstreamKind
import dev.restitch.jetstream.Wire
import dev.restitch.jetstream.Zstd
import dev.restitch.nostr.EventTemplate
import dev.restitch.nostr.Filter
import dev.restitch.nostr.NostrEvent
import dev.restitch.nostr.PageRequest
import dev.restitch.nostr.PublishStatus
import dev.restitch.nostr.RepairOptions
import dev.restitch.nostr.RepairSource
import dev.restitch.nostr.Signer
import dev.restitch.nostr.relay
import kotlinx.coroutines.async
import kotlinx.coroutines.flow.first
import kotlinx.serialization.builtins.serializer
import kotlinx.serialization.json.Json
import kotlinx.serialization.json.JsonPrimitive
import okhttp3.OkHttpClient
import org.junit.Assert.assertEquals
import org.junit.Assert.assertFalse
import org.junit.Assert.assertTrue
import org.junit.Test
import java.util.concurrent.CopyOnWriteArrayList
import kotlin.time.Duration.Companion.minutes

class ProtocolsTest : Checks() {
    @Test fun `nostr publishes with a signer, and finds the event by its tag`() = test {
        val url = Server("relay").publish(2).url
        val client = nostr(url) { signer = Signer { sign(it) } }.apply { connected() }
        val result = client.publish(EventTemplate(1, "\"quoted\"\n\u0000 é 🧵", listOf(listOf("t", "thread"))))
        assertEquals(listOf(PublishStatus.ACCEPTED), result.relays.map { it.status })
        val item = client.subscribe(Filter(tags = mapOf("t" to listOf("thread")))).firstEvents(1).single()
        assertEquals(result.event, item.event)
        assertEquals(listOf(result.event.id, Source.INITIAL, url), listOf(item.id, item.source, item.relay.trim('/')))
        assertEquals("" to "${item.event.createdAt}", item.topic to item.cursor)
    }

    @Test fun `nostr queries page by page`() = test {
        val client = nostr(Server("relay").url).apply { connected() }
        for (time in 1L..3) client.publish(sign(EventTemplate(1, createdAt = time)))
        val first = client.query(listOf(NOTES), limit = 2)
        val second = client.query(listOf(NOTES), before = first.next)
        assertEquals(listOf(3L, 2, 1), (first.events + second.events).map { it.createdAt })
        assertEquals(second.events, client.query(listOf(NOTES), before = 2).events)
    }

    @Test fun `nostr queues in the outbox and gives the result later`() = test {
        val client = nostr(Server("relay").url).apply { pause() }
        val note = sign(EventTemplate(1))
        assertFails(ErrorCode.NOT_CONNECTED) { client.publish(note) }
        assertTrue(client.publish(note, outbox = true).queued)
        client.resume()
        val result = client.results().first()
        assertEquals(note.id to true, result.id to result.result?.accepted)
    }

    @Test fun `nostr changes its filter and its relays`() = test {
        val (first, second) = Server("relay") to Server("relay").publish(1)
        val client = nostr(first.url)
        val notes = client.subscribe(Filter(kinds = listOf(7))).apply { setForeground() }
        notes.update(listOf(NOTES))
        client.addRelay(second.url)
        assertEquals("0", notes.firstEvents(1).single().event.content)
        client.removeRelay(second.url)
        until { second.openConnections == 0 }
    }

    @Test fun `nostr answers AUTH and repairs over HTTP, with the app's OkHttp client`() = test {
        val relay = Server("buzz").publish(1)
        val paths = CopyOnWriteArrayList<String>()
        val lent = OkHttpClient.Builder()
            .addInterceptor { it.proceed(it.request().also { request -> paths += request.url.encodedPath }) }.build()
        val client = nostr(relay.url) {
            signer = Signer { sign(it) }
            repair = RepairOptions(source = RepairSource.BUZZ)
            httpClient = lent
        }
        val notes = client.subscribe(NOTES)
        val events = async { notes.firstEvents(3) }
        notes.caughtUp()
        client.pause()
        relay.publish(2)
        client.resume()
        assertEquals(listOf("0", "1", "2"), events.await().map { it.event.content }.sorted())
        client.closeAndJoin()
        assertEquals(setOf("/", "/query"), paths.toSet())
        assertFalse(lent.dispatcher.executorService.isShutdown)
    }

    @Test fun `nostr repairs through the app's page function`() = test {
        val missed = CopyOnWriteArrayList<NostrEvent>()
        val requests = CopyOnWriteArrayList<PageRequest>()
        val client = nostr(Server("relay").url) {
            repair =
                RepairOptions(page = { request ->
                    missed.filter { request.beforeId == null }.also { requests += request }
                })
        }
        val filter = Filter(kinds = listOf(1), tags = mapOf("t" to listOf("x")))
        val notes = client.subscribe(filter)
        val events = async { notes.firstEvents(1) }
        notes.caughtUp()
        client.pause()
        missed += sign(EventTemplate(1, tags = listOf(listOf("t", "x"))))
        client.resume()
        assertEquals(missed, events.await().map { it.event })
        assertEquals(filter.tags, requests.last().filter.tags)
    }

    @Test fun `jetstream decodes records, and reports what maxCatchUp skipped`() = test {
        val client = jetstream(Server("jetstream").publish(3).url)
        val since = JetstreamFilter(listOf("app.bsky.feed.*"), cursor = (System.currentTimeMillis() - 600_000) * 1000)
        val commits = client.subscribe(since, Numbered.serializer()).firstEvents(3)
        assertEquals((0..2).map(::Numbered), commits.map { it.event.commit?.record })
        val first = commits.first().event
        assertEquals(JetstreamKind.COMMIT to Commit.Operation.CREATE, first.kind to first.commit?.operation)
        val onlyCommits = since.copy(kinds = listOf(JetstreamKind.COMMIT))
        val item: JetstreamItem<*> = client.subscribe(onlyCommits) { maxCatchUp = 5.minutes }.first()
        val gap = item as Item.Gap
        assertEquals(GapReason.MAX_CATCH_UP to since.cursor, gap.reason to gap.from)
    }

    @Test fun `jetstream reads zstd on both wires`() = test {
        val server = Server("compressing").publish(3)
        for ((asked, zstd) in listOf(Wire.V1 to Zstd(server.dictionary), Wire.V2 to Zstd())) {
            val client = jetstream(server.url.removeSuffix("/subscribe")) {
                wire = asked
                compression = zstd
            }
            assertEquals(3, client.subscribe(JetstreamFilter(cursor = 0)).firstEvents(3).distinctBy { it.id }.size)
            assertTrue(server.isCompressed)
        }
    }

    @Test fun `custom writes, reads and calls, with every digit`() = test {
        val client = plant(Server("plant").url) { values = mapOf("op" to JsonPrimitive("ping")) }.apply { connected() }
        val large = Json.parseToJsonElement("123456789012345678901234567890")
        assertEquals("first", client.write("line", large, id = "first").id)
        assertEquals(large, client.read("line").reply)
        val answer = client.call("ask")
        assertEquals("\"pong\"" to "pong", answer.raw to answer.reply(String.serializer()))
        assertFails(ErrorCode.BAD_FRAME) { answer.reply(Int.serializer()) }
        assertFails(ErrorCode.SERVER_ERROR) { client.read("unknown") }
        val item = client.subscribe(LINE) { catchUp = CatchUp.REFRESH_LATEST }.firstEvents(1).single()
        assertEquals(listOf(large, "line", Source.REFRESH), listOf(item.event, item.topic, item.source))
    }

    @Test fun `custom queues a write and runs a handler on its result`() = test {
        val client = plant(Server("plant").url).apply { pause() }
        assertTrue(client.write("line", JsonPrimitive(5), outbox = true, id = "later").queued)
        client.resume()
        val results = client.results()
        val seen = mutableListOf<Pair<String, Boolean?>>()
        results.run {
            seen += it.id to it.result?.queued
            results.close()
        }
        assertEquals(listOf("later" to false), seen)
    }

    @Test fun `custom names the topics that the server keeps refusing, and otherwise none`() = test {
        val client = plant(Server("plant").publish(1).url)
        for (refused in listOf(emptyList(), listOf("secret"))) {
            val item = client.subscribe(LINE + refused).first { it is Item.CaughtUp } as Item.CaughtUp
            assertEquals(refused, item.topics)
        }
    }

    @Test fun `custom starts after the item whose checkpoint it is given`() = test {
        val client = plant(Server("plant").publish(12).url)
        val topics = LINE + List(20) { "quiet $it" }
        for (item in client.subscribe(topics, Int.serializer()) { cursor = "0" }.firstEvents(11)) {
            val resumed = client.subscribe(topics, Int.serializer()) { start = Start.checkpoint(item.checkpoint) }
            assertEquals(item.event + 1, resumed.firstEvents(1).single().event)
        }
    }

    @Test fun `custom fills a hole through the app's page function`() = test {
        val server = Server("lossyPlant")
        val client = plant(server.url) {
            page = { (topic, after) ->
                listOf(Json.parseToJsonElement("""{"topic":"$topic","seq":${after.toInt() + 1},"value":-1}"""))
            }
        }
        val line = client.subscribe(LINE, Int.serializer())
        val events = async { line.firstEvents(3) }
        line.caughtUp()
        server.publish(3)
        assertEquals(listOf("1" to 0, "2" to -1, "3" to 2), events.await().map { it.cursor to it.event })
    }
}
