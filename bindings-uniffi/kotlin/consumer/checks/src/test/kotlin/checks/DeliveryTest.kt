package checks

import dev.restitch.Ack
import dev.restitch.Client
import dev.restitch.ConnectionState
import dev.restitch.Credentials
import dev.restitch.CustomStore
import dev.restitch.DeviceSignal
import dev.restitch.ErrorCode
import dev.restitch.Item
import dev.restitch.RetryOptions
import dev.restitch.Start
import dev.restitch.Store
import dev.restitch.custom.CustomSubscribeOptions
import dev.restitch.fileStore
import dev.restitch.memoryStore
import dev.restitch.nostr.EventTemplate
import dev.restitch.nostr.Signer
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.MutableSharedFlow
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.onEach
import kotlinx.coroutines.launch
import kotlinx.serialization.builtins.serializer
import org.junit.Assert.assertEquals
import org.junit.Assert.assertTrue
import org.junit.Rule
import org.junit.Test
import org.junit.rules.TemporaryFolder
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.atomic.AtomicBoolean

private class MapStore : CustomStore {
    val records = ConcurrentHashMap<String, ByteArray>()
    val locks: MutableSet<String> = ConcurrentHashMap.newKeySet()

    override suspend fun load(prefix: String) = records.filterKeys { it.startsWith(prefix) }

    override suspend fun commit(puts: Map<String, ByteArray>, deletes: List<String>) {
        records += puts
        records -= deletes.toSet()
    }

    override suspend fun lock(name: String) = AutoCloseable { locks -= name }.also { check(locks.add(name)) }
}

class DeliveryTest : Checks() {
    @get:Rule val folder = TemporaryFolder()

    @Suppress("DEPRECATION")
    private fun line(server: Server, kept: Store, options: CustomSubscribeOptions.() -> Unit = {}) =
        plant(server.url) { store = kept }.subscribe(LINE, Int.serializer()) {
            name = "line"
            cursor = "0"
            ack = Ack.ON_NEXT
            options()
        }

    @Test fun `every store resumes at the first item that was not acknowledged`() = test {
        val server = Server("plant").publish(5)
        val own = MapStore()
        fileStore(folder.root.resolve("app.db")).use { file ->
            for (store in listOf(memoryStore(), file, own)) {
                line(server, store) { ack = Ack.MANUAL }
                    .onEach { if (it is Item.Event && it.event < 2) it.ack() }.firstEvents(4)
                val rest = line(server, store).firstEvents(3)
                assertEquals(listOf(2, 3, 4), rest.map { it.event })
                assertTrue(rest.first().redelivered)
            }
        }
        until { own.locks.isEmpty() }
    }

    @Test fun `the journal replays what the server no longer has`() = test {
        val file = folder.root.resolve("app.db")
        fileStore(file).use { line(Server("plant").publish(3), it) { journal = true }.firstEvents(3) }
        val history = fileStore(file).use { line(Server("plant"), it) { journal = true }.replay().firstEvents(2) }
        assertEquals(listOf(0, 1), history.map { it.event })
    }

    @Test fun `a checkpoint starts after its item, and forget starts over`() = test {
        val server = Server("plant").publish(3)
        val own = MapStore()
        val checkpoint = line(server, own).firstEvents(2).last().checkpoint
        val fromCheckpoint = line(server, memoryStore()) { start = Start.checkpoint(checkpoint) }
        assertEquals(2, fromCheckpoint.firstEvents(1).single().event)
        plant(server.url) { store = own }.forget("line")
        assertEquals(0, line(server, own).firstEvents(1).single().event)
    }

    @Test fun `handlers overlap, and keep order within a key`() = test {
        val line = line(Server("plant").publish(40), memoryStore())
        val handled = mutableListOf<Int>()
        val oddIsDone = CompletableDeferred<Unit>()
        line.run(concurrency = 4, key = { "${it.event % 2}" }) { item ->
            if (item is Item.Event) {
                if (item.event == 0) oddIsDone.await()
                delay(item.event % 3L)
                handled += item.event
                if (item.event == 1) oddIsDone.complete(Unit)
                if (handled.size == 40) line.close()
            }
        }
        assertEquals(1, handled.first())
        assertEquals((0..39).partition { it % 2 == 0 }, handled.partition { it % 2 == 0 })
    }

    @Test fun `cancelling a run unsubscribes and acknowledges nothing unfinished`() = test {
        val server = Server("plant").publish(3)
        val store = memoryStore()
        val held = CompletableDeferred<Unit>()
        val running = launch {
            line(server, store).run {
                if (it is Item.Event &&
                    it.event == 1
                ) {
                    held.complete(Unit).also { awaitCancellation() }
                }
            }
        }
        held.await()
        running.cancelAndJoin()
        assertEquals(1, line(server, store).firstEvents(1).single().event)
    }

    @Test fun `a name is free right after its collector is cancelled`() = test {
        val client = nostr(Server("relay").publish(1).url)
        repeat(10) {
            val notes = client.subscribe(NOTES) {
                name = "notes"
                ack = Ack.MANUAL
            }
            val first = CompletableDeferred<String>()
            val collecting = launch { notes.collect { if (it is Item.Event) first.complete(it.event.content) } }
            assertEquals("0", first.await())
            collecting.cancel()
        }
    }

    @Test fun `closing a client cancels the callback that a call waits for`() = test {
        val (asked, cancelled) = List(2) { CompletableDeferred<Unit>() }
        val client = nostr(Server("relay").url) {
            signer = Signer {
                try {
                    asked.complete(Unit)
                    awaitCancellation()
                } finally {
                    cancelled.complete(Unit)
                }
            }
        }
        client.connected()
        launch { runCatching { client.publish(EventTemplate(1), timeoutMs = 3_600_000) } }
        asked.await()
        client.closeAndJoin()
        cancelled.await()
    }

    @Test fun `a subscription has one consumer at a time, and none after its close`() = test {
        val notes = nostr(Server("relay").publish(1).url).subscribe(NOTES)
        notes.first { assertFails(ErrorCode.INVALID_STATE) { notes.collect {} }.let { true } }
        notes.close()
        assertEquals(0, notes.firstEvents(1).size)
    }

    @Test fun `a handler that is cut off in a row of events resumes at its own`() = test {
        val (server, store) = Server("plant").publish(300) to memoryStore()
        for (stop in listOf(7, 150, 299)) {
            val line = line(server, store)
            val handled = ArrayList<Int>()
            until { line.stats().buffered >= 300 - stop }
            assertFails(ErrorCode.HANDLER_FAILED) {
                line.run(maxAttempts = 1) { if (it is Item.Event) check(it.event.also(handled::add) != stop) }
            }
            assertEquals(stop, line(server, store).firstEvents(1).single().event)
            assertEquals((handled.first()..stop).toList(), handled)
        }
    }

    @Test fun `a lent socket gets the credentials, and is detached but never closed`() = test {
        val relay = InstantRelay()
        val client = nostr(NOWHERE) {
            transport = relay
            leaveOpen = true
            credentials = { Credentials("$NOWHERE/?token=1", mapOf("Authorization" to "Bearer 2"), listOf("v1")) }
        }
        client.connected()
        client.closeAndJoin()
        assertEquals(listOf("dial", "detach"), relay.calls)
        val target = relay.targets.single()
        assertEquals(
            listOf("$NOWHERE/?token=1", mapOf("Authorization" to "Bearer 2"), listOf("v1")),
            listOf(target.url, target.headers, target.protocols),
        )
    }

    @Test fun `a device that comes online ends the backoff`() = test {
        val device = MutableSharedFlow<DeviceSignal>(replay = 1)
        endBackoff(device) { device.emit(DeviceSignal.ONLINE) }
        until { device.subscriptionCount.value == 0 }
    }

    @Test fun `signal ends the backoff, and does nothing after the close`() = test {
        endBackoff(device = null) { it.signal(DeviceSignal.ONLINE) }.signal(DeviceSignal.ONLINE)
    }

    /** The retry would take an hour, so only [comeOnline] can connect. Returns the client, closed. */
    private suspend fun endBackoff(device: Flow<DeviceSignal>?, comeOnline: suspend (Client) -> Unit): Client {
        val isOffline = AtomicBoolean(true)
        val client = nostr(NOWHERE) {
            transport = InstantRelay { check(!isOffline.get()) }
            retry = RetryOptions(initialDelayMs = 3_600_000, maxDelayMs = 3_600_000)
            signals = device
        }
        assertEquals(1, client.status.first { it.nextRetryAt != null }.attempt)
        isOffline.set(false)
        comeOnline(client)
        client.status.first { it.state == ConnectionState.CONNECTED }
        client.closeAndJoin()
        return client
    }
}
