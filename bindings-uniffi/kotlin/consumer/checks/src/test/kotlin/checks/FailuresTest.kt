package checks

import dev.restitch.BufferOptions
import dev.restitch.Client
import dev.restitch.ConnectionState
import dev.restitch.Credentials
import dev.restitch.CustomStore
import dev.restitch.ErrorChoice
import dev.restitch.ErrorCode
import dev.restitch.Item
import dev.restitch.RestitchException
import dev.restitch.RetryOptions
import dev.restitch.custom.CustomClient
import dev.restitch.fileStore
import dev.restitch.nostr.EventTemplate
import dev.restitch.nostr.RepairOptions
import dev.restitch.nostr.Signer
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.launch
import kotlinx.serialization.json.JsonPrimitive
import org.junit.Assert.assertEquals
import org.junit.Assert.assertSame
import org.junit.Assert.assertTrue
import org.junit.Test
import java.util.concurrent.atomic.AtomicBoolean
import java.util.concurrent.atomic.AtomicInteger

/** An app's code may throw any of these, and only the first is an ordinary exception. */
private val THROWN = listOf(IllegalStateException("boom"), StackOverflowError("boom"), CancellationException("boom"))

class FailuresTest : Checks() {
    @Test fun `a transport that throws fails one connection`() = test {
        val note = sign(EventTemplate(1))
        for (method in listOf("dial", "send", "close")) {
            for (thrown in THROWN) {
                reported.clear()
                val isFirst = AtomicBoolean(true)
                val relay = InstantRelay(listOf(note)) { if (it == method && isFirst.getAndSet(false)) throw thrown }
                val client = nostr(NOWHERE) { transport = relay }
                assertEquals(note, client.subscribe(NOTES).firstEvents(1).single().event)
                client.closeAndJoin()
                awaitReport(ErrorCode.HOST_FAILED, "boom")
            }
        }
    }

    @Test fun `credentials that throw are asked again`() = test {
        for (thrown in THROWN) {
            reported.clear()
            val client = nostr(NOWHERE) {
                transport = InstantRelay()
                credentials = { if (it.attempt == 0) throw thrown else Credentials() }
            }
            client.connected()
            awaitReport(ErrorCode.CREDENTIALS_FAILED, "boom")
        }
    }

    @Test fun `credentials that refuse stop the client`() = test {
        val relay = InstantRelay()
        val client = nostr(NOWHERE) {
            transport = relay
            credentials = { throw RestitchException(ErrorCode.REFUSED, "signed out") }
        }
        val error = client.status.first { it.state == ConnectionState.FAILED }.lastError
        assertTrue("$error", "signed out" in error?.message.orEmpty())
        assertEquals(emptyList<String>(), relay.calls)
    }

    @Test fun `credentials that JSON cannot carry stop the client`() = test {
        val relay = InstantRelay()
        val client = nostr(NOWHERE) {
            transport = relay
            credentials = { Credentials(values = mapOf("v" to JsonPrimitive(Double.NaN))) }
        }
        val error = client.status.first { it.state == ConnectionState.FAILED }.lastError
        assertEquals(ErrorCode.INVALID_ARGUMENT to "credentials", error?.code to error?.field)
        assertEquals(emptyList<String>(), relay.calls)
    }

    @Test fun `a signer that throws fails its publish`() = test {
        for (thrown in THROWN) {
            val client = nostr(NOWHERE) {
                transport = InstantRelay()
                signer = Signer { throw thrown }
            }
            client.connected()
            assertTrue("boom" in assertFails(ErrorCode.AUTH_FAILED) { client.publish(EventTemplate(1)) }.message)
        }
    }

    @Test fun `a page function that throws is reported`() = test {
        val relay = Server("relay").publish(1)
        val client = nostr(relay.url) { repair = RepairOptions(page = { error("boom") }) }
        launch { client.subscribe(NOTES).collect {} }
        until { client.stats().events > 0 || reported.isNotEmpty() }
        relay.restart()
        awaitReport(ErrorCode.REPAIR_FAILED, "boom")
    }

    @Test fun `a store that throws is a store error`() = test {
        for (method in listOf("lock", "load", "commit")) {
            reported.clear()
            val broken = object : CustomStore {
                override suspend fun lock(name: String) = AutoCloseable {}.also { check(method != "lock") { "boom" } }

                override suspend fun load(prefix: String) =
                    emptyMap<String, ByteArray>().also { check(method != "load") { "boom" } }

                override suspend fun commit(puts: Map<String, ByteArray>, deletes: List<String>) = error("boom")
            }
            val notes = nostr(Server("relay").publish(1).url) { store = broken }.subscribe(NOTES) { name = "notes" }
            val error = assertFails(ErrorCode.STORE_FAILED) { notes.run { if (it is Item.CaughtUp) notes.close() } }
            assertTrue(error.message, "boom" in error.message)
        }
    }

    @Test fun `a handler or key that keeps throwing fails the run with its cause`() = test {
        val client = nostr(Server("relay").publish(1).url)
        for (thrown in THROWN) {
            val attempts = mutableListOf<Int>()
            val error = assertFails(ErrorCode.HANDLER_FAILED) {
                client.subscribe(NOTES).run(onError = { _, _ -> ErrorChoice.RETRY }, maxAttempts = 2) {
                    attempts += it.attempt
                    throw thrown
                }
            }
            assertEquals(listOf(1, 2), attempts)
            assertTrue(generateSequence<Throwable>(error) { it.cause }.any { it === thrown })
            assertFails(ErrorCode.HANDLER_FAILED) {
                client.subscribe(NOTES).run(key = { throw thrown }, onError = { _, _ -> ErrorChoice.STOP }) {}
            }
        }
    }

    @Test fun `a collector's exception reaches its caller and unsubscribes`() = test {
        val relay = Server("relay").publish(1)
        val notes = nostr(relay.url).subscribe(NOTES)
        assertSame(THROWN[0], runCatching { notes.collect { throw THROWN[0] } }.exceptionOrNull())
        until { relay.subscriptions == 0 }
    }

    @Test fun `onError and signals that throw leave the client working`() = test {
        val relay = Server("relay").publish(1)
        val calls = AtomicInteger()
        val client = nostr(relay.url) {
            signals = flow { error("boom") }
            onError = { if (calls.incrementAndGet() == 2) error("thrown on purpose by a test") else reported += it }
        }
        awaitReport(ErrorCode.HOST_FAILED, "boom")
        client.connected()
        relay.sendBinary()
        until { calls.get() == 2 }
        assertEquals(1, client.subscribe(NOTES).firstEvents(1).size)
    }

    @Test fun `an event that does not fit its type is a bad event`() = test {
        val items = plant(Server("plant").publish(1).url).subscribe(LINE, Numbered.serializer()) { cursor = "0" }
        val item = items.firstEvents(1).single()
        assertFails(ErrorCode.BAD_EVENT) { item.event }
        assertEquals("0", item.raw)
    }

    @Test fun `wrong arguments name their field`() = test {
        suspend fun assertInvalid(field: String, connect: () -> Client) =
            assertEquals(field, assertFails(ErrorCode.INVALID_ARGUMENT) { connect().connected() }.field)
        val url = Server("relay").url
        assertInvalid("relays[0]") { nostr("not a URL") }
        assertInvalid("buffer.maxItems") { nostr(url) { buffer = BufferOptions(maxItems = -1) } }
        assertInvalid("leaveOpen") { nostr(url) { leaveOpen = true } }
        for (number in listOf(Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY)) {
            assertInvalid("retry.jitter") { nostr(url) { retry = RetryOptions(jitter = number) } }
        }
        assertInvalid("protocol") { CustomClient.connect(url, "[") }
        assertInvalid("protocol.event") { CustomClient.connect(url, "{}") }
        val named = nostr(url).subscribe(NOTES) { name = "notes" }
        assertEquals("ack", assertFails(ErrorCode.INVALID_ARGUMENT) { named.collect {} }.field)
        assertFails(ErrorCode.STORE_FAILED) { fileStore(checkout) }
    }

    @Test fun `a closed client refuses work and closes again`() = test {
        val client = nostr(Server("relay").url)
        val unread = client.subscribe(NOTES)
        client.closeAndJoin()
        assertFails(ErrorCode.CLOSED) { client.subscribe(NOTES) }
        assertFails(ErrorCode.CLOSED) { client.query(listOf(NOTES)) }
        assertEquals(0, unread.firstEvents(1).size)
        assertEquals(0, unread.stats().events + client.stats().events)
        client.closeAndJoin()
    }
}
