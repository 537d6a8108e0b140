package checks

import dev.restitch.BackgroundPolicy
import dev.restitch.ConnectionState
import dev.restitch.DeviceSignal
import dev.restitch.ErrorCode
import dev.restitch.FileStore
import dev.restitch.RestitchException
import dev.restitch.SyncResult
import dev.restitch.fileStore
import dev.restitch.nostr.EventTemplate
import dev.restitch.nostr.NostrClient
import dev.restitch.nostr.NostrList
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.launch
import org.junit.Assert.assertEquals
import org.junit.Rule
import org.junit.Test
import org.junit.rules.TemporaryFolder
import java.io.File
import kotlin.time.Duration
import kotlin.time.Duration.Companion.hours
import kotlin.time.Duration.Companion.minutes
import kotlin.time.Duration.Companion.seconds

class BackgroundTest : Checks() {
    @get:Rule val folder = TemporaryFolder()

    @get:Rule(order = -2)
    val programs = Launcher()

    private val file: File get() = folder.root.resolve("app.db")

    private fun app(url: String, grace: Duration = Duration.ZERO) = nostr(url) {
        store = FileStore(file)
        background = BackgroundPolicy.pauseAfter(grace)
    }

    private suspend fun NostrClient.awaitState(state: ConnectionState) = status.first { it.state == state }

    private fun NostrClient.journal() = items(NOTES) {
        name = "notes"
        journal = true
    }

    private fun NostrList.texts() = events.map { it.content }.sorted()

    @Test fun `another process works on the store in the background, and nothing is lost`() = test {
        val relay = Server("relay").publish(2)
        val client = app(relay.url)
        val list = client.list(NOTES, this) { name = "notes" }
        launch { list.collect {} }
        list.first { it.isCaughtUp }
        client.publish(sign(EventTemplate(1, "mine")), outbox = true)
        list.first { it.events.size == 3 }

        client.signal(DeviceSignal.BACKGROUND)
        client.awaitState(ConnectionState.PAUSED)
        until { relay.openConnections == 0 }
        relay.publish(2)
        val other = programs.start("takeOver", relay.url, file.path)
        assertEquals("took [2, 3] and queued one", other.inputStream.bufferedReader().readLine())
        relay.publish(1)

        client.signal(DeviceSignal.FOREGROUND)
        other.outputStream.close()
        assertEquals(0, other.waitFor())
        val expected = listOf("0", "1", "2", "3", "4", "mine", "theirs")
        assertEquals(expected, list.first { it.events.size >= expected.size }.texts())
        assertEquals(true, client.publish(sign(EventTemplate(1, "again")), outbox = true).accepted)
        assertEquals(null, list.value.error)
        assertEquals(emptyList<RestitchException>(), reported.filterNot { "@writes" in it.message })
    }

    @Test fun `a return within the grace keeps the socket, and so does STAY_CONNECTED`() = test {
        for (policy in listOf(BackgroundPolicy.pauseAfter(1.hours), BackgroundPolicy.STAY_CONNECTED)) {
            val relay = Server("relay")
            val client = nostr(relay.url) { background = policy }.apply { connected() }
            client.signal(DeviceSignal.BACKGROUND)
            relay.publish(1)
            assertEquals(1, client.items(NOTES).firstEvents(1).size)
            client.signal(DeviceSignal.FOREGROUND)
            assertEquals(0, client.stats().reconnects)
        }
    }

    @Test fun `the foreground does not undo the app's own pause`() = test {
        val client = app(Server("relay").url).apply { pause() }
        client.signal(DeviceSignal.BACKGROUND)
        until { !isLocked(file) }
        client.signal(DeviceSignal.FOREGROUND)
        until { isLocked(file) }
        client.outbox.list()
        assertEquals(ConnectionState.PAUSED, client.status.value.state)
    }

    @Test fun `a sync in the background fills the journal, sends the outbox and rests again`() = test {
        val relay = Server("relay").publish(3)
        val client = app(relay.url)
        client.signal(DeviceSignal.BACKGROUND)
        client.awaitState(ConnectionState.PAUSED)
        assertEquals(true, client.publish(sign(EventTemplate(1, "queued")), outbox = true).queued)
        assertEquals(SyncResult(caughtUp = true, unsent = 0), client.sync(1.minutes, client.journal()))
        assertEquals(ConnectionState.PAUSED to false, client.status.value.state to isLocked(file))
        val offline = client.list(NOTES, this) { name = "notes" }.first { it.events.size == 4 }
        assertEquals(listOf("0", "1", "2", "queued"), offline.texts())
    }

    @Test fun `syncAndClose leaves the items for the next run`() = test {
        val relay = Server("relay").publish(3)
        fileStore(file).use { kept ->
            val client = nostr(relay.url) { store = kept }
            assertEquals(SyncResult(caughtUp = true, unsent = 0), client.syncAndClose(1.minutes, client.journal()))
            assertEquals(ConnectionState.CLOSED, client.status.value.state)
            client.closeAndJoin()
        }
        val next = app(relay.url).apply { pause() }
        assertEquals(listOf("0", "1", "2"), next.journal().firstEvents(3).map { it.event.content }.sorted())
    }

    @Test fun `syncAndClose gives up on a dead or silent relay, and says what is left`() = test {
        for (url in listOf(closedPort(), Door().url)) {
            val client = nostr(url).apply { pause() }
            client.publish(sign(EventTemplate(1)), outbox = true)
            assertEquals(SyncResult(caughtUp = false, unsent = 1), client.syncAndClose(3.seconds, client.journal()))
            assertFails(ErrorCode.CLOSED) { client.connected() }
        }
    }

    private fun isLocked(file: File) = programs.start("probe", "", file.path).waitFor() != 0
}
