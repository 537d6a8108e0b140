package checks

import dev.restitch.BufferOptions
import dev.restitch.ErrorCode
import dev.restitch.Item
import dev.restitch.custom.CustomClient
import dev.restitch.protocols.centrifuge
import dev.restitch.protocols.durableStreams
import dev.restitch.protocols.graphqlWs
import dev.restitch.protocols.socketIo
import dev.restitch.protocols.sse
import dev.restitch.protocols.trpc
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.async
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.onEach
import kotlinx.coroutines.flow.toList
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.JsonPrimitive
import okhttp3.OkHttpClient
import org.junit.Assert.assertEquals
import org.junit.Assert.assertTrue
import org.junit.Test
import java.util.concurrent.TimeUnit

class EventStreamsTest : Checks() {
    private val feed = Feed()

    private fun numbers(count: Int) = (1..count).map(Int::toString)

    private suspend fun CustomClient.firstCursors(count: Int) = subscribe().firstEvents(count).map { it.cursor }

    @Test fun `a stream sends its headers, resumes after its end, and never uses the app's transport`() = test {
        val transport = InstantRelay()
        val client = custom("${feed.httpUrl}/events?count={count}&each=2", sse()) {
            headers = mapOf("X-Name" to "Zoë")
            this.transport = transport
            leaveOpen = true
        }
        val events = client.subscribe { values = mapOf("count" to JsonPrimitive(3)) }.firstEvents(3)
        assertEquals(numbers(3), events.map { it.cursor })
        val asked = feed.seen.visits.map { it["x-name"] to it["last-event-id"] }
        assertEquals(listOf("Zoë" to null, "Zoë" to "2"), asked)
        assertEquals(emptyList<String>(), transport.calls)
        until { feed.seen.open == 0 }
    }

    @Test fun `a refusal and a wrong content type fail the subscription, and 204 ends it`() = test {
        for ((path, words) in mapOf("refused" to "403", "page" to "text/html")) {
            val error = assertFails(ErrorCode.REFUSED) { custom("${feed.httpUrl}/$path", sse()).firstCursors(1) }
            assertTrue(error.message, words in error.message)
        }
        assertTrue(custom("${feed.httpUrl}/over", sse()).subscribe().toList().none { it is Item.Event })
    }

    @Test fun `a redirect is followed`() = test {
        assertEquals(numbers(3), custom("${feed.httpUrl}/moved", sse()).firstCursors(3))
    }

    @Test fun `the limits of the app's OkHttp client hold no stream back`() = test {
        val impatient =
            OkHttpClient.Builder().readTimeout(1, TimeUnit.MILLISECONDS).callTimeout(1, TimeUnit.MILLISECONDS).build()
        val client = custom("${feed.httpUrl}/events?count=0", sse()) { httpClient = impatient }
        repeat(8) { client.subscribe() }
        until { feed.seen.open == 8 }
        delay(200)
        assertEquals(8, feed.seen.visits.size)
    }

    @Test fun `an interceptor that throws fails only that attempt`() = test {
        val client = custom("${feed.httpUrl}/events?count=1", sse()) {
            httpClient = OkHttpClient.Builder().addInterceptor { error("boom") }.build()
        }
        client.subscribe()
        until { client.status.value.run { attempt > 1 && "boom" in lastError?.message.orEmpty() } }
    }

    @Test fun `a slow consumer holds the server back, and loses nothing`() = test {
        val client = custom("${feed.httpUrl}/events?count=2000&bytes=16000", sse()) {
            buffer = BufferOptions(maxItems = 100)
        }
        val released = CompletableDeferred<Unit>()
        val events = async { client.subscribe().onEach { released.await() }.firstEvents(2000) }
        until { client.status.value.catchUp.throttled > 0 }
        do {
            val before = feed.seen.sent
            delay(300)
        } while (feed.seen.sent > before)
        assertTrue(feed.seen.sent < 2000)
        released.complete(Unit)
        assertEquals(numbers(2000), events.await().map { it.cursor })
        assertEquals(1, feed.seen.visits.size)
    }

    @Test fun `connect takes every preset, and a preset is data`() = test {
        for (preset in listOf(sse(), durableStreams())) custom(feed.httpUrl, preset)
        for (preset in listOf(socketIo(), centrifuge(), trpc(), graphqlWs())) custom(feed.url, preset)
        assertEquals("""{"path":"/ws"}""".asJson(), socketIo(path = "/ws")["values"])
        assertEquals("""{"cursorAt":"/n","resumeWith":"after"}""".asJson(), graphqlWs("/n", "after")["values"])

        val asText = JsonObject(sse() + ("framing" to """{"text":true}""".asJson()))
        val item = custom("${feed.httpUrl}/events?count=1", asText).subscribe().firstEvents(1).single()
        assertEquals(JsonPrimitive("\"x\""), item.event)
    }
}
