package checks

import dev.restitch.Ack
import dev.restitch.ErrorCode
import dev.restitch.Item
import dev.restitch.RestitchException
import dev.restitch.Store
import dev.restitch.custom.CustomClient
import dev.restitch.fileStore
import dev.restitch.memoryStore
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import kotlinx.serialization.builtins.serializer
import kotlinx.serialization.json.JsonPrimitive
import org.junit.Assert.assertEquals
import org.junit.Rule
import org.junit.Test
import org.junit.rules.TemporaryFolder

private const val HOUR_MS = 3_600_000L

/** A close that waited for its own handler would outlast the deadline of [Checks]. */
class ClosingTest : Checks() {
    @get:Rule val folder = TemporaryFolder()

    private fun CustomClient.line() = subscribe(LINE, Int.serializer()) {
        name = "line"
        cursor = "0"
        ack = Ack.MANUAL
    }

    private suspend fun assertResumesAt(index: Int, server: Server, kept: Store) {
        val next = plant(server.url) { store = kept }.line().firstEvents(1).single()
        assertEquals(index to false, next.event to next.redelivered)
    }

    @Test fun `a handler's close settles at once, and its item does not repeat`() = test {
        val server = Server("plant").publish(2)
        for (closer in listOf("client", "subscription", "inner handler")) {
            val kept = memoryStore()
            val client = plant(server.url) { store = kept }
            val line = client.line()
            line.run { item ->
                if (item !is Item.Event) return@run
                when (closer) {
                    "client" -> withContext(Dispatchers.IO) { client.closeAndJoin(HOUR_MS) }

                    "subscription" -> line.closeAndJoin(HOUR_MS)

                    else -> client.subscribe(LINE).apply {
                        run {
                            line.closeAndJoin(HOUR_MS)
                            close()
                        }
                    }
                }
                delay(50)
            }
            assertResumesAt(1, server, kept)
        }
    }

    @Test fun `a result handler's close lets it finish, and its result does not repeat`() = test {
        val client = plant(Server("plant").url).apply { pause() }
        for (id in listOf("first", "second")) client.write("line", JsonPrimitive(1), outbox = true, id = id)
        client.resume()
        val results = client.results()
        results.run {
            results.closeAndJoin(HOUR_MS)
            delay(50)
        }
        assertEquals("second", client.results(Ack.MANUAL).first().id)
    }

    @Test fun `caughtUp fails in its own handler or collector instead of waiting for it`() = test {
        for (isHandler in listOf(true, false)) {
            val client = nostr(Server("relay").url)
            val notes = client.subscribe(NOTES)
            var refusal: Throwable? = null
            suspend fun consume() {
                notes.caughtUp()
                client.pause()
                refusal = runCatching { notes.caughtUp() }.exceptionOrNull()
                notes.close()
            }
            if (isHandler) notes.run { consume() } else notes.collect { consume() }
            assertFails(ErrorCode.INVALID_STATE) { refusal?.let { throw it } }
        }
    }

    @Test fun `use with a collector running closes cleanly, and the file opens again at once`() = test {
        val server = Server("plant")
        val file = folder.root.resolve("app.db")
        coroutineScope {
            repeat(5) { round ->
                server.publish(1)
                val first = CompletableDeferred<Pair<Int, Boolean>>()
                fileStore(file).use { kept ->
                    plant(server.url) { store = kept }.use { client ->
                        launch {
                            client.line().collect { item ->
                                item.ack()
                                if (item is Item.Event) first.complete(item.event to item.redelivered)
                            }
                        }
                        assertEquals(round to false, first.await())
                    }
                }
            }
        }
        assertEquals(emptyList<RestitchException>(), reported)
    }

    @Test fun `a second open of a file is refused until the first is closed`() = test {
        val file = folder.root.resolve("app.db")
        fileStore(file).use { assertFails(ErrorCode.STORE_LOCKED) { fileStore(file) } }
        fileStore(file).close()
    }
}
