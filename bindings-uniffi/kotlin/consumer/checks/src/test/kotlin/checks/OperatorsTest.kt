package checks

import dev.restitch.GapReason
import dev.restitch.Item
import dev.restitch.custom.CustomItem
import dev.restitch.handle
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.SharingStarted.Companion.Lazily
import kotlinx.coroutines.flow.SharingStarted.Companion.WhileSubscribed
import kotlinx.coroutines.flow.buffer
import kotlinx.coroutines.flow.combine
import kotlinx.coroutines.flow.conflate
import kotlinx.coroutines.flow.filter
import kotlinx.coroutines.flow.filterNotNull
import kotlinx.coroutines.flow.flowOf
import kotlinx.coroutines.flow.flowOn
import kotlinx.coroutines.flow.onEach
import kotlinx.coroutines.flow.shareIn
import kotlinx.coroutines.flow.stateIn
import kotlinx.coroutines.launch
import kotlinx.serialization.builtins.serializer
import org.junit.Assert.assertEquals
import org.junit.Assert.assertTrue
import org.junit.Test
import java.util.concurrent.CopyOnWriteArrayList

/** What reaches `handle` through operators that drop items, while the subscription stays open. */
class OperatorsTest : Checks() {
    private fun line(server: Server, named: String? = null) = plant(server.url).items(LINE, Int.serializer()) {
        name = named
        cursor = "0"
    }

    @Test fun `what an operator drops comes again, and only a begun item is marked`() = test {
        val server = Server("plant").publish(150)
        val operators = mapOf<String, (Flow<CustomItem<Int>>) -> Flow<CustomItem<Int>>>(
            "shareIn for 5 s" to { it.shareIn(this, WhileSubscribed(5000)) },
            "shareIn lazily" to { it.shareIn(this, Lazily) },
            "stateIn" to { it.stateIn(this, Lazily, null).filterNotNull() },
        )
        for (named in listOf(null, "line")) {
            for ((operator, apply) in operators) {
                val items = apply(line(server, named))
                val seen = ArrayList<Item.Event<Int>>()
                val begun = CompletableDeferred<Int>()
                val first = launch {
                    items.handle {
                        if (it !is Item.Event) return@handle
                        if (seen.size == 2) begun.complete(it.event).also { awaitCancellation() }
                        seen += it
                    }
                }
                begun.await()
                first.cancelAndJoin()
                delay(400)
                val second = launch { items.handle { if (it is Item.Event) seen += it } }
                until({ "150 through $operator, $named, not ${seen.size}" }) { seen.size >= 150 }
                second.cancelAndJoin()
                assertEquals(operator, List(150) { it }, seen.map { it.event }.sorted())
                assertEquals(operator, listOf(begun.await()), seen.filter { it.redelivered }.map { it.event })
            }
        }
    }

    @Test fun `a slow handler behind combine gets each event once`() = test {
        val server = Server("plant").publish(50)
        for (named in listOf(null, "line")) {
            val seen = ArrayList<Int>()
            launch {
                line(server, named).combine(flowOf(1, 2)) { item, _ -> item }.handle {
                    delay(10)
                    if (it is Item.Event) seen += it.event
                }
            }
            until({ "50, not $seen" }) { seen.size >= 50 }
            assertEquals(List(50) { it }, seen.sorted())
        }
    }

    @Test fun `a repeat does not displace CaughtUp`() = test {
        val emitted = CompletableDeferred<Unit>()
        val toDrop = mutableSetOf<Any>(0, "caught up")
        val seen = ArrayList<Any>()
        fun label(item: CustomItem<Int>): Any = if (item is Item.Event) item.event else "caught up"
        val items = line(Server("plant").publish(2)).onEach { if (it is Item.CaughtUp) emitted.complete(Unit) }
        launch {
            items.buffer().onEach { emitted.await() }.filter { !toDrop.remove(label(it)) }.handle { seen += label(it) }
        }
        until { seen.size == 3 }
        assertEquals(listOf(1, 0, "caught up"), seen)
    }

    @Test fun `what only waits in a buffer is not emitted again`() = test {
        val (emitted, seen) = List(2) { ArrayList<Int>() }
        val items = line(Server("plant").publish(3)).onEach { if (it is Item.Event) emitted += it.event }
        launch { items.buffer().onEach { delay(400) }.handle { if (it is Item.Event) seen += it.event } }
        until { seen.size == 3 }
        assertEquals(listOf(0, 1, 2), emitted)
    }

    @Test fun `an item that a filter drops is tried only a few times, and never handled`() = test {
        val server = Server("plant").publish(1)
        var tries = 0
        val seen = ArrayList<Int>()
        val items = line(server).filter { !(it is Item.Event && it.event == 0).also { isOut -> if (isOut) tries++ } }
        launch { items.handle { if (it is Item.Event) seen += it.event } }
        repeat(7) { delay(300).also { server.publish(1) } }
        until { seen.size == 7 }
        assertEquals(List(7) { it + 1 }, seen)
        assertTrue("$tries tries", tries <= 4)
    }

    @Test fun `more dropped items than are kept become a gap`() = test {
        val server = Server("plant").publish(1)
        val items = line(server)
        var emitted = 0
        val mayGoOn = CompletableDeferred<Unit>()
        val gap = CompletableDeferred<GapReason>()
        launch {
            items.onEach { emitted++ }.conflate().handle {
                mayGoOn.await()
                if (it is Item.Gap) gap.complete(it.reason)
            }
        }
        repeat(21) { round ->
            server.publish(500)
            until { emitted > 500 * (round + 1) }
        }
        mayGoOn.complete(Unit)
        assertEquals(GapReason.OVERFLOW, gap.await())
    }

    @Test fun `a collector that starts while the last one unwinds takes over its place`() = test {
        val server = Server("plant").publish(20)
        val items = line(server)
        val seen = CopyOnWriteArrayList<Item.Event<Int>>()
        fun read() = launch { items.flowOn(Dispatchers.IO).handle { if (it is Item.Event) seen += it } }
        var job = read()
        for (count in 20..30) {
            until { seen.size >= count }
            job.cancel()
            job = read()
            server.publish(1)
        }
        until { seen.size >= 31 }
        assertEquals(List(31) { it }, seen.map { it.event })
    }
}
