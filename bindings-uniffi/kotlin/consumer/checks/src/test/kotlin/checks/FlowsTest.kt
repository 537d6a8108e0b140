package checks

import dev.restitch.Ack
import dev.restitch.ErrorCode
import dev.restitch.Item
import dev.restitch.Phase
import dev.restitch.Start
import dev.restitch.custom.CustomClient
import dev.restitch.custom.CustomItem
import dev.restitch.handle
import dev.restitch.jetstream.JetstreamFilter
import dev.restitch.memoryStore
import dev.restitch.nostr.EventTemplate
import dev.restitch.nostr.Filter
import dev.restitch.nostr.NostrItem
import dev.restitch.nostr.Signer
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.SharingStarted.Companion.WhileSubscribed
import kotlinx.coroutines.flow.buffer
import kotlinx.coroutines.flow.combine
import kotlinx.coroutines.flow.filterNotNull
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.flowOf
import kotlinx.coroutines.flow.flowOn
import kotlinx.coroutines.flow.scan
import kotlinx.coroutines.flow.shareIn
import kotlinx.coroutines.flow.stateIn
import kotlinx.coroutines.flow.takeWhile
import kotlinx.coroutines.job
import kotlinx.coroutines.launch
import kotlinx.serialization.builtins.serializer
import kotlinx.serialization.json.JsonPrimitive
import org.junit.Assert.assertEquals
import org.junit.Assert.assertTrue
import org.junit.Test
import java.util.concurrent.CopyOnWriteArrayList

private typealias Numbers = Flow<CustomItem<Int>>

/** What screens do to a flow. */
class FlowsTest : Checks() {
    private fun CustomClient.line(named: String?) = items(LINE, Int.serializer()) {
        name = named
        cursor = "0"
    }

    private fun Flow<NostrItem>.texts() =
        scan(emptyList<String>()) { texts, item -> if (item is Item.Event) texts + item.event.content else texts }

    /** Handles items until [count] events are in [seen], and is then cancelled inside the handler of the next. */
    private suspend fun Numbers.handleUntil(count: Int, seen: MutableList<Int>, stepMs: Long = 0) = coroutineScope {
        val collecting = launch {
            handle {
                if (it !is Item.Event) return@handle
                if (seen.size >= count) awaitCancellation()
                delay(stepMs)
                seen += it.event
            }
        }
        until({ "$count events, not $seen" }) { seen.size >= count }
        collecting.cancelAndJoin()
    }

    @Test fun `scan and stateIn can be collected again, and hold nothing in between`() = test {
        for (kind in listOf("items", "named items", "subscribe")) {
            val relay = Server("relay").publish(3)
            val client = nostr(relay.url)
            val named = "notes".takeIf { kind == "named items" }
            val notes = if (kind == "subscribe") client.subscribe(NOTES) else client.items(NOTES) { name = named }
            val state = notes.texts().stateIn(this, WhileSubscribed(), emptyList())
            state.first { it.size == 3 }
            until { relay.subscriptions == 0 }
            relay.publish(2)
            assertEquals(kind, List(5) { "$it" }, state.first { "3" in it && "4" in it && it.size >= 5 }.sorted())
        }
    }

    @Test fun `a model that is cleared before anyone collects has held nothing`() = test {
        val relay = Server("relay").publish(1)
        val client = nostr(relay.url).apply { connected() }
        val cleared = Job(coroutineContext.job)
        val scope = CoroutineScope(coroutineContext + cleared)
        client.items(NOTES) { name = "notes" }.texts().stateIn(scope, WhileSubscribed(), emptyList())
        client.list(NOTES, scope) { name = "notes" }
        cleared.cancelAndJoin()
        assertEquals(0, relay.subscriptions)
        val next = client.subscribe(NOTES) {
            name = "notes"
            ack = Ack.MANUAL
        }
        assertEquals("0", next.firstEvents(1).single().event.content)
    }

    @Test fun `a slow collector behind shareIn gets 50 of 50 across a cancellation`() = test {
        val shared = plant(Server("plant").publish(50).url).line("line").shareIn(this, WhileSubscribed())
        val seen = ArrayList<Int>()
        shared.handleUntil(2, seen, stepMs = 50)
        shared.handleUntil(50, seen, stepMs = 50)
        assertEquals(List(50) { it }, seen)
    }

    @Test fun `no buffering operator loses or repeats an item, with or without a name`() = test {
        val server = Server("plant").publish(200)
        val operators = mapOf<String, (Numbers) -> Numbers>(
            "buffer" to { it.buffer() },
            "buffer without limit" to { it.buffer(Int.MAX_VALUE) },
            "flowOn" to { it.flowOn(Dispatchers.IO) },
            "shareIn" to { it.shareIn(this, WhileSubscribed()) },
        )
        for (named in listOf(null, "line")) {
            for ((operator, apply) in operators) {
                val source = plant(server.url).line(named)
                val (items, seen) = apply(source) to ArrayList<Int>()
                for (count in listOf(2, 90, 200)) {
                    items.handleUntil(count, seen)
                    source.status.first { it.phase == Phase.CLOSED }
                }
                assertEquals("$operator, $named", List(200) { it }, seen)
            }
        }
    }

    @Test fun `what combine and stateIn skip comes with the next collection`() = test {
        val server = Server("plant").publish(50)
        val operators = mapOf<String, (Numbers) -> Numbers>(
            "combine" to { it.combine(flowOf(1)) { item, _ -> item } },
            "stateIn" to { it.stateIn(this, WhileSubscribed(replayExpirationMillis = 0), null).filterNotNull() },
        )
        for (named in listOf(null, "line")) {
            for ((operator, apply) in operators) {
                val source = plant(server.url).line(named)
                val seen = ArrayList<Int>()
                apply(source).takeWhile { it !is Item.CaughtUp }.handle {
                    if (it is Item.Event) seen += it.event
                    delay(20)
                }
                source.status.first { it.phase == Phase.CLOSED }
                source.handleUntil(50, seen)
                assertEquals("$operator, $named", List(50) { it }, seen.sorted())
            }
        }
    }

    @Test fun `a flow that never acknowledges starts over, also past what it keeps in memory`() = test {
        val from = (System.currentTimeMillis() - 60_000) * 1000
        val posts = jetstream(Server("jetstream").publish(1500).url).items(JetstreamFilter(cursor = from))
        val (first, second) = List(2) { posts.firstEvents(1500) }
        assertEquals(first.map { it.id }, second.map { it.id })
        assertTrue(first.none { it.redelivered } && second.all { it.redelivered })
    }

    @Test fun `two readers of one name each get every item, and the name resumes after both`() = test {
        val server = Server("plant").publish(20)
        val kept = memoryStore()
        val client = plant(server.url) { store = kept }
        val (early, late) = List(2) { CopyOnWriteArrayList<Int>() }
        fun read(into: MutableList<Int>) =
            launch { client.line("line").handle { if (it is Item.Event) into += it.event } }
        val first = read(early)
        until { early.size == 20 }
        val second = read(late)
        until { late.size == 20 }
        server.publish(20)
        until { early.size + late.size == 80 }
        assertEquals(List(2) { List(40) { index -> index } }, listOf(early, late))
        listOf(first, second).forEach { it.cancelAndJoin() }
        server.publish(1)
        assertEquals(40, plant(server.url) { store = kept }.line("line").firstEvents(1).single().event)
    }

    @Test fun `two readers of the results each get every result`() = test {
        val client = plant(Server("plant").url).apply { pause() }
        val ids = List(5) { "write $it" }
        for (id in ids) client.write("line", JsonPrimitive(1), outbox = true, id = id)
        val readers = List(2) { CopyOnWriteArrayList<String>() }
        for (seen in readers) launch { client.results().handle { seen += it.id } }
        client.resume()
        until { readers.all { it.size == ids.size } }
        assertEquals(listOf(ids, ids), readers)
    }

    @Test fun `two lists of one name show the same events, which a later client has offline`() = test {
        val relay = Server("relay").publish(3)
        val kept = memoryStore()
        val client = nostr(relay.url) { store = kept }
        val one = client.list(NOTES, this) { name = "notes" }
        launch { one.collect {} }
        one.first { it.isCaughtUp }
        val two = client.list(NOTES, this) { name = "notes" }
        relay.publish(1)
        val events = two.first { it.events.size == 4 }.events
        assertEquals(events, one.first { it.events.size == 4 }.events)
        client.closeAndJoin()

        val offline = nostr(relay.url) { store = kept }.apply { pause() }
        val newest = offline.list(NOTES, this, limit = 2) { name = "notes" }.first { it.events == events.drop(2) }
        assertEquals(false, newest.isCaughtUp)
    }

    @Test fun `a history that overflows keeps the newest events, for a late list and for the next client`() = test {
        val (relay, kept) = Server("relay") to memoryStore()
        fun connect() = nostr(relay.url) {
            store = kept
            journalKeep = 3
        }
        val client = connect().apply { connected() }
        val now = System.currentTimeMillis() / 1000
        val notes = List(6) { sign(EventTemplate(1, "$it", createdAt = now - 10 + it)) }.onEach { client.publish(it) }
        val early = client.list(NOTES, this) { name = "notes" }
        launch { early.collect {} }
        early.first { it.isCaughtUp }
        assertEquals(notes.drop(3), client.list(NOTES, this) { name = "notes" }.first { it.isCaughtUp }.events)
        client.closeAndJoin()
        val offline = connect().apply { pause() }.list(NOTES, this) { name = "notes" }
        assertEquals(notes.drop(3), offline.first { it.events.size == 3 }.events)
    }

    @Test fun `a list holds its failure, and a flow throws it`() = test {
        val client = nostr(Server("relay").url)
        val wrong = Filter(since = -1)
        assertEquals(ErrorCode.INVALID_ARGUMENT, client.list(wrong, this).first { it.error != null }.error?.code)
        val items = client.items(wrong) { name = "wrong" }
        val error = assertFails(ErrorCode.INVALID_ARGUMENT) { items.first() }
        assertEquals(Phase.FAILED to error.message, items.status.value.run { phase to lastError?.message })
    }

    @Test fun `one name cannot stand for two filters, and items refuses ON_NEXT`() = test {
        val client = nostr(Server("relay").url)
        val notes = client.items(NOTES) { name = "feed" }
        launch { notes.collect {} }
        notes.status.first { it.phase == Phase.LIVE }
        assertFails(ErrorCode.STORE_LOCKED) { client.items(Filter(kinds = listOf(7))) { name = "feed" }.first() }
        @Suppress("DEPRECATION")
        assertFails(ErrorCode.INVALID_ARGUMENT) { client.items(NOTES) { ack = Ack.ON_NEXT } }
    }

    @Test fun `only a flow's first collection starts fresh`() = test {
        val items = plant(Server("plant").publish(4).url).items(LINE, Int.serializer()) {
            name = "line"
            cursor = "0"
            start = Start.FRESH
        }
        val seen = ArrayList<Int>()
        for (count in listOf(2, 4)) items.handleUntil(count, seen)
        assertEquals(List(4) { it }, seen)
    }

    @Test fun `a publish outlives its caller while the signer runs, and its failure is reported`() = test {
        val client = nostr(Server("punctual").url).apply { connected() }
        for (createdAt in listOf(System.currentTimeMillis() / 1000, 1)) {
            val (asked, approved) = List(2) { CompletableDeferred<Unit>() }
            client.setSigner(Signer { asked.complete(Unit).run { approved.await() }.run { sign(it) } })
            val screen = launch { client.publish(EventTemplate(1, "at $createdAt", createdAt = createdAt)) }
            asked.await()
            screen.cancelAndJoin()
            approved.complete(Unit)
            assertEquals(1, client.items(NOTES).firstEvents(1).size)
        }
        awaitReport(ErrorCode.REFUSED, "no relay has accepted")
    }

    @Test fun `a publish that is cancelled before the client has opened is still queued`() = test {
        val note = sign(EventTemplate(1))
        val client = nostr(NOWHERE) { transport = InstantRelay { error("offline") } }
        launch(start = CoroutineStart.UNDISPATCHED) { client.publish(note, outbox = true) }.cancel()
        assertEquals(note, client.outbox.state(this).first { it.isNotEmpty() }.single().event)
    }
}
