package checks

import dev.restitch.ErrorCode
import dev.restitch.GapReason
import dev.restitch.Item
import dev.restitch.handle
import dev.restitch.nostr.EventTemplate
import dev.restitch.nostr.Filter
import dev.restitch.nostr.NostrClient
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Job
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.job
import kotlinx.coroutines.launch
import kotlinx.serialization.builtins.serializer
import org.junit.Assert.assertEquals
import org.junit.Test
import kotlin.time.Duration.Companion.seconds

/** Lists and flows that use one name, at once or in turn. */
class NamesTest : Checks() {
    /** Shows a list until it has caught up, and then clears its screen. */
    private suspend fun CoroutineScope.glance(client: NostrClient) = Job(coroutineContext.job).let { screen ->
        val list = client.list(NOTES, CoroutineScope(coroutineContext + screen)) { name = "notes" }
        list.first { it.isCaughtUp }.also { screen.cancelAndJoin() }
    }

    private fun CoroutineScope.work(client: NostrClient, seen: MutableSet<String>) =
        launch { client.items(NOTES) { name = "notes" }.handle { if (it is Item.Event) seen += it.id } }

    @Test fun `a list has what a worker and a sync have read under its name`() = test {
        for (before in listOf(0, 3)) {
            val relay = Server("relay").publish(before)
            val client = nostr(relay.url)
            glance(client)
            relay.publish(2)
            val seen = HashSet<String>()
            work(client, seen).also { until { seen.size == 2 } }.cancelAndJoin()
            relay.publish(2)
            client.sync(20.seconds, client.items(NOTES) { name = "notes" })
            assertEquals(before + 4 to 0, glance(client).run { events.size to gaps.size })
        }
    }

    @Test fun `a list that joins a worker without a journal is told what it lacks, and both go on`() = test {
        val relay = Server("relay").publish(3)
        val client = nostr(relay.url)
        val seen = HashSet<String>()
        work(client, seen)
        until { seen.size == 3 }
        val list = client.list(NOTES, this) { name = "notes" }
        assertEquals(listOf(GapReason.NO_CURSOR), list.first { it.isCaughtUp }.gaps.map { it.reason })
        relay.publish(2)
        list.first { it.events.size == 2 }
        until { seen.size == 5 }
    }

    @Test fun `a reader that returns gets what is kept, and a gap for the rest`() = test {
        val server = Server("plant").publish(1)
        val client = plant(server.url)
        val (staying, returning) = List(2) {
            client.items(LINE, Int.serializer()) {
                name = "line"
                cursor = "0"
            }
        }
        var count = 0
        val stayer = launch { staying.handle { if (it is Item.Event) count++ } }
        suspend fun visit(last: Int): List<Any> {
            until { count == last + 1 }
            val seen = ArrayList<Any>()
            val visit = launch {
                returning.handle {
                    if (it is Item.Event) {
                        seen += it.event
                    } else if (it is Item.Gap) {
                        seen += it.reason
                    }
                }
            }
            until { last in seen }
            return seen.also { visit.cancelAndJoin() }
        }
        assertEquals(listOf(0), visit(0))
        server.publish(49)
        assertEquals((1..49).toList(), visit(49))
        repeat(3) { round -> server.publish(400).also { until { count == 450 + 400 * round } } }
        assertEquals(listOf(GapReason.OVERFLOW) + (250..1249), visit(1249))
        server.publish(1)
        assertEquals(listOf(1250), visit(1250))

        server.publish(1)
        until { count == 1252 }
        stayer.cancelAndJoin()
        assertEquals(GapReason.OVERFLOW, (returning.first() as Item.Gap).reason)
    }

    @Test fun `a list takes its name over from one with another filter, and shows only its own events`() = test {
        val client = nostr(Server("relay").url).apply { connected() }
        for (kind in listOf(1, 7)) client.publish(sign(EventTemplate(kind, "kind $kind")))
        fun list(kind: Int) = client.list(Filter(kinds = listOf(kind)), this) { name = "current" }
        for (kind in listOf(1, 7, 1)) {
            assertEquals(listOf("kind $kind"), list(kind).first { it.isCaughtUp }.events.map { it.content })
        }

        val watched = list(7)
        val screen = launch { watched.collect {} }
        watched.first { it.isCaughtUp }
        val waiting = list(1)
        assertEquals(ErrorCode.STORE_LOCKED, waiting.first { it.error != null }.error?.code)
        screen.cancel()
        assertEquals(1 to null, waiting.first { it.isCaughtUp }.run { events.size to error })
    }
}
