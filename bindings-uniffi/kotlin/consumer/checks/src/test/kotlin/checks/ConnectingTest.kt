package checks

import dev.restitch.ConnectionState
import dev.restitch.Credentials
import dev.restitch.DialTarget
import dev.restitch.ErrorCode
import dev.restitch.RetryOptions
import dev.restitch.Transport
import dev.restitch.nostr.NostrClient
import dev.restitch.nostr.RelayLimits
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.launch
import okhttp3.OkHttpClient
import org.junit.Assert.assertEquals
import org.junit.Assert.assertFalse
import org.junit.Assert.assertTrue
import org.junit.Test
import java.util.concurrent.CopyOnWriteArrayList
import java.util.concurrent.CountDownLatch
import java.util.concurrent.atomic.AtomicBoolean
import java.util.concurrent.atomic.AtomicInteger
import java.util.logging.Handler
import java.util.logging.LogRecord
import java.util.logging.Logger

class ConnectingTest : Checks() {
    private val lent = listOf(null, OkHttpClient.Builder().followRedirects(true).build())

    @Test fun `a refusal's Retry-After sets the next dial`() = test {
        for (status in listOf(429, 503)) {
            val door = Door(status, "Retry-After" to "10")
            val before = System.currentTimeMillis()
            val retryAt = NostrClient.connect(listOf(door.url)).use { client ->
                client.status.first { it.nextRetryAt != null }.nextRetryAt
            }
            assertTrue("$retryAt after $before", checkNotNull(retryAt) >= before + 10_000)
        }
    }

    @Test fun `a redirect is followed, and no credentials go to another origin`() = test {
        for (status in listOf(301, 307)) {
            for (okHttp in lent) {
                val target = Door()
                val door = Door(status, "Location" to target.url.replace("ws:", "http:"))
                val client = nostr(door.url) {
                    httpClient = okHttp
                    credentials = { Credentials(headers = mapOf("X-Token" to "secret")) }
                }
                client.connected()
                until { door.visits.any { "upgrade" !in it } }
                client.closeAndJoin()
                assertEquals("secret", door.visits.single { "upgrade" in it }["x-token"])
                assertEquals(listOf("websocket" to null), target.visits.map { it["upgrade"] to it["x-token"] })
            }
        }
    }

    @Test fun `nothing is fetched around the app's transport unless it asks`() = test {
        val (unasked, asked) = Door() to Door()
        for ((door, fetch) in listOf(unasked to null, asked to true)) {
            val client = nostr(door.url) {
                transport = InstantRelay()
                limits = RelayLimits(maxFilters = 5, fetch = fetch)
            }
            client.subscribe(NOTES).first()
        }
        until { asked.visits.isNotEmpty() }
        assertEquals(0, unasked.visits.size)
    }

    @Test fun `without onError the log gets each cause once`() = test {
        val lines = CopyOnWriteArrayList<String>()
        val handler = object : Handler() {
            override fun publish(record: LogRecord) = lines.plusAssign(record.message)

            override fun flush() = Unit

            override fun close() = Unit
        }
        val logger = Logger.getLogger("restitch").apply { addHandler(handler) }
        val closedPort = closedPort()
        val throwing = Transport { _, _ -> error("boom") }
        val causes =
            listOf(Door(401).url to "401", Door(404).url to "404", closedPort to closedPort, NOWHERE to "threw")
        for ((url, words) in causes) {
            lines.clear()
            val client = NostrClient.connect(listOf(url)) {
                retry = RetryOptions(initialDelayMs = 10, maxDelayMs = 50)
                if (url == NOWHERE) transport = throwing
            }
            client.status.first { it.attempt >= 3 || it.state == ConnectionState.FAILED }
            client.closeAndJoin()
            assertEquals("$lines", 1, lines.count { words in it })
        }
        logger.removeHandler(handler)
    }

    @Test fun `an interceptor that throws is a typed error, and no thread dies of it`() = test {
        val uncaught = CopyOnWriteArrayList<Throwable>()
        Thread.setDefaultUncaughtExceptionHandler { _, thrown -> uncaught += thrown }
        val calls = AtomicInteger()
        val client = nostr(Server("relay").publish(1).url) {
            httpClient = OkHttpClient.Builder().addInterceptor { chain ->
                check(calls.incrementAndGet() > 2) { "boom" }
                chain.proceed(chain.request())
            }.build()
        }
        assertEquals(1, client.subscribe(NOTES).firstEvents(1).size)
        awaitReport(ErrorCode.CONNECTION_LOST, "boom")
        Thread.setDefaultUncaughtExceptionHandler(null)
        assertEquals(emptyList<Throwable>(), uncaught)
    }

    @Test fun `no token shows in a string or an error`() = test {
        val headers = mapOf("Authorization" to "Bearer secret-token")
        val given = Credentials("$NOWHERE/?token=secret", headers, listOf("secret-name"))
        val client = nostr(NOWHERE) {
            credentials = { given }
            httpClient = OkHttpClient.Builder().addInterceptor { error("boom at ${it.request()}") }.build()
            limits = RelayLimits(fetch = false)
        }
        awaitReport(ErrorCode.CONNECTION_LOST, "boom")
        val values = listOf(given, DialTarget("$NOWHERE/?secret", headers, listOf("secret-name")))
        val shown = "$values $reported ${client.status.value}"
        assertFalse(shown, "secret" in shown)
    }

    @Test fun `a socket that cannot pause and outruns the core is dialled again`() = test {
        val released = CountDownLatch(1)
        val isHeld = AtomicBoolean()
        val relay = InstantRelay { if (it == "send" && !isHeld.getAndSet(true)) released.await() }
        val client = nostr(NOWHERE) { transport = relay }.apply { pause() }
        client.subscribe(NOTES)
        launch(Dispatchers.IO) { client.resume() }
        until { isHeld.get() }
        val dials = relay.targets.size
        val notice = """["NOTICE","${"x".repeat(1 shl 20)}"]"""
        repeat(40) { relay.latest.onText(notice) }
        released.countDown()
        awaitReport(ErrorCode.CONNECTION_LOST, "faster than they could be read")
        until { relay.targets.size == dials + 1 }
    }
}
