package checks

import dev.restitch.Client
import dev.restitch.ConnectionState
import dev.restitch.Credentials
import dev.restitch.CustomStore
import dev.restitch.ErrorCode
import dev.restitch.LogEntry
import dev.restitch.LogType
import dev.restitch.Phase
import dev.restitch.SubscriptionStatus
import dev.restitch.Transport
import dev.restitch.WaitingFor
import dev.restitch.nostr.EventTemplate
import dev.restitch.nostr.NostrClient
import dev.restitch.nostr.RelayLimits
import dev.restitch.nostr.Signer
import dev.restitch.protocols.sse
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.launch
import okhttp3.OkHttpClient
import org.junit.Assert.assertEquals
import org.junit.Assert.assertFalse
import org.junit.Assert.assertTrue
import org.junit.Test
import java.net.ConnectException
import java.time.Instant
import java.util.concurrent.CopyOnWriteArrayList
import javax.net.ssl.SSLException
import kotlin.time.Duration.Companion.milliseconds

private const val TOKEN = "s3cret-t0ken"

class DiagnosisTest : Checks() {
    private fun CoroutineScope.statusOf(client: NostrClient) =
        client.items(NOTES).also { launch { runCatching { it.collect {} } } }.status

    private fun SubscriptionStatus.summary() = Triple(phase, waitingFor, lastError?.code)

    private fun Throwable?.causes() = generateSequence(this) { it.cause }.toList()

    @Test fun `a dead, a silent and a refusing relay and an open prompt are told apart`() = test {
        val dead = statusOf(nostr(closedPort())).first { it.lastError != null }
        assertEquals(Triple(Phase.CONNECTING, WaitingFor.DIAL, ErrorCode.CONNECTION_LOST), dead.summary())

        val silent = statusOf(nostr(Door().url)).first { it.waitingFor == WaitingFor.ANSWER }
        assertEquals(Triple(Phase.SUBSCRIBING, WaitingFor.ANSWER, null), silent.summary())

        val refusing = statusOf(nostr(Server("refusing").url)).first { it.phase == Phase.FAILED }
        assertEquals(Triple(Phase.FAILED, null, ErrorCode.REFUSED), refusing.summary())

        val approved = CompletableDeferred<Unit>()
        val private = Server("private").url
        val prompting = statusOf(nostr(private) { signer = Signer { approved.await().run { sign(it) } } })
        val prompt = prompting.first { it.waitingFor == WaitingFor.AUTH }
        assertEquals(listOf(private to Phase.SUBSCRIBING), prompt.servers.map { it.url to it.phase })
        approved.complete(Unit)
        prompting.first { it.phase == Phase.LIVE }
    }

    @Test fun `a subscription's status ends closed, or keeps its failure`() = test {
        val notes = nostr(Server("relay").url).subscribe(NOTES)
        notes.status.first { it.phase == Phase.LIVE }
        notes.closeAndJoin()
        notes.status.first { it.phase == Phase.CLOSED }

        val refused = nostr(Server("refusing").url).subscribe(NOTES)
        assertFails(ErrorCode.REFUSED) { refused.collect {} }
        assertEquals(Triple(Phase.FAILED, null, ErrorCode.REFUSED), refused.status.value.summary())
    }

    @Test fun `the log tells of a dial, a request and a commit, in order`() = test {
        val entries = CopyOnWriteArrayList<LogEntry>()
        val (relay, before) = Server("relay").publish(1) to Instant.now().minusSeconds(1)
        nostr(relay.url) { log = { entries += it } }.items(NOTES) { name = "notes" }.firstEvents(1)
        until { entries.map { it.type }.containsAll(listOf(LogType.REQUEST, LogType.COMMIT)) }
        val onRelay = entries.filter { it.server == relay.url }
        assertEquals(listOf(LogType.DIAL, LogType.OPEN, LogType.REQUEST), onRelay.take(3).map { it.type })
        assertEquals("REQ", onRelay[2].request)
        assertTrue(entries.all { it.at > before })
    }

    @Test fun `a token in a URL or a header is in no entry, status, error or cause`() = test {
        val quoting = OkHttpClient.Builder().addInterceptor { error("boom at ${it.request()}") }.build()
        for (isInUrl in listOf(true, false)) {
            reported.clear()
            val entries = CopyOnWriteArrayList<LogEntry>()
            val client = nostr(closedPort() + if (isInUrl) "/?token=$TOKEN" else "") {
                if (!isInUrl) credentials = { Credentials(headers = mapOf("X-Token" to TOKEN)) }
                httpClient = quoting
                limits = RelayLimits(fetch = false)
                log = { entries += it }
            }
            val status = statusOf(client).first { it.lastError != null }
            awaitReport(ErrorCode.CONNECTION_LOST, "boom")
            until { entries.any { it.error != null } }
            val errors = reported + entries.map { it.error } + status.lastError + client.status.value.lastError
            val shown = "$entries $status ${client.status.value} ${errors.map { it.causes() to it?.server }}"
            assertFalse(shown, TOKEN in shown)
        }
    }

    @Test fun `an error keeps what a socket, TLS, a callback or a store threw`() = test {
        suspend fun Client.lastCauses() = status.first { it.lastError != null }.lastError.causes()
        assertTrue(nostr(closedPort()).lastCauses().any { it is ConnectException })
        assertTrue(nostr(Door().url.replace("ws:", "wss:")).lastCauses().any { it is SSLException })
        val stream = custom(closedPort().replace("ws:", "http:"), sse()).apply { subscribe() }
        assertTrue(stream.lastCauses().any { it is ConnectException })

        val thrown = IllegalStateException("boom")
        assertTrue(thrown in nostr(NOWHERE) { transport = Transport { _, _ -> throw thrown } }.lastCauses())
        assertTrue(thrown in nostr(closedPort()) { credentials = { throw thrown } }.lastCauses())
        val signing = nostr(Server("relay").url) { signer = Signer { throw thrown } }.apply { connected() }
        assertTrue(thrown in assertFails(ErrorCode.AUTH_FAILED) { signing.publish(EventTemplate(1)) }.causes())
        val broken = object : CustomStore {
            override suspend fun lock(name: String) = AutoCloseable {}

            override suspend fun load(prefix: String) = throw thrown

            override suspend fun commit(puts: Map<String, ByteArray>, deletes: List<String>) = Unit
        }
        val notes = nostr(Server("relay").url) { store = broken }.items(NOTES) { name = "notes" }
        assertTrue(thrown in assertFails(ErrorCode.STORE_FAILED) { notes.first() }.causes())
    }

    @Test fun `OkHttp is given no timeout of its own`() = test {
        val timeouts = CopyOnWriteArrayList<List<Int>>()
        val lent = OkHttpClient.Builder().addInterceptor {
            timeouts += listOf(it.connectTimeoutMillis(), it.readTimeoutMillis(), it.writeTimeoutMillis())
            it.proceed(it.request())
        }.build()
        nostr(Server("relay").url) { httpClient = lent }.connected()
        assertEquals(setOf(listOf(0, 0, 0)), timeouts.toSet())
    }

    @Test fun `a wrong option fails the status, is reported, and is thrown by every call`() = test {
        val client = nostr(closedPort()) { audit = 99.milliseconds }
        assertEquals("audit", client.status.first { it.state == ConnectionState.FAILED }.lastError?.field)
        awaitReport(ErrorCode.INVALID_ARGUMENT, "audit")
        assertFails(ErrorCode.INVALID_ARGUMENT) { client.subscribe(NOTES) }
        assertFails(ErrorCode.INVALID_ARGUMENT) { client.items(NOTES) { name = "notes" }.first() }
        assertFails(ErrorCode.INVALID_ARGUMENT) { client.publish(EventTemplate(1)) }
        client.closeAndJoin()
        nostr(Server("relay").url) { audit = 100.milliseconds }.connected()
    }

    @Test fun `credentials are asked again before the instant at which they expire`() = test {
        val asked = CopyOnWriteArrayList<Instant>()
        val relay = Server("relay")
        nostr(relay.url) {
            limits = RelayLimits(fetch = false)
            credentials = {
                val expiry = if (asked.isEmpty()) Instant.now().plusSeconds(2) else Instant.MAX
                Credentials(expiresAt = expiry.also(asked::add))
            }
        }
        until({ "a second connection, after $asked" }) { relay.connections >= 2 }
        assertEquals(Instant.MAX, asked.last())
    }
}
