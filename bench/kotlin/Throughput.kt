// Jetstream events per second through restitch and through bare OkHttp, with the same decoding.
// xtask/bench/kotlin.sh runs it.

package bench

import dev.restitch.Item
import dev.restitch.handle
import dev.restitch.jetstream.JetstreamClient
import dev.restitch.jetstream.JetstreamEvent
import dev.restitch.jetstream.JetstreamFilter
import dev.restitch.jetstream.JetstreamSubscription
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.runBlocking
import kotlinx.serialization.json.Json
import kotlinx.serialization.json.JsonObject
import okhttp3.OkHttpClient
import okhttp3.Request
import okhttp3.Response
import okhttp3.WebSocket
import okhttp3.WebSocketListener
import java.lang.management.ManagementFactory

private const val WARM_UP_ROUNDS = 2

private val startUs = (System.currentTimeMillis() - 3_600_000) * 1000
private val http = OkHttpClient()
private val json = Json {
    ignoreUnknownKeys = true
    explicitNulls = false
}

/** Checks that every event comes once and in order. */
private class Counter(private val events: Int) {
    private var handled = 0L

    fun isLast(event: JetstreamEvent<JsonObject>): Boolean {
        check(event.cursor == ++handled) { "Got event ${event.cursor} in place of $handled." }
        return handled == events.toLong()
    }
}

private suspend fun readUntil(url: String, isLast: (String) -> Boolean) {
    val done = CompletableDeferred<Unit>()
    val listener = object : WebSocketListener() {
        override fun onMessage(webSocket: WebSocket, text: String) {
            if (isLast(text)) done.complete(Unit)
        }

        override fun onFailure(webSocket: WebSocket, t: Throwable, response: Response?) {
            done.completeExceptionally(t)
        }
    }
    val socket = http.newWebSocket(Request.Builder().url("$url?cursor=$startUs").build(), listener)
    done.await()
    socket.cancel()
}

private suspend fun bareOkHttp(url: String, counter: Counter) {
    val decoder = JetstreamEvent.serializer(JsonObject.serializer())
    readUntil(url) { counter.isLast(json.decodeFromString(decoder, it)) }
}

private suspend fun subscribed(url: String, read: suspend (JetstreamSubscription<JsonObject>) -> Unit) =
    JetstreamClient.connect(listOf(url)).use { read(it.subscribe(JetstreamFilter(cursor = startUs))) }

private val CONTENDERS = mapOf<String, suspend (String, Counter) -> Unit>(
    "bare OkHttp" to ::bareOkHttp,
    "restitch, collect" to { url, counter ->
        subscribed(url) { items -> items.first { it is Item.Event && counter.isLast(it.event) } }
    },
    "restitch, items and handle" to { url, counter ->
        JetstreamClient.connect(listOf(url)).use { client ->
            client.items(JetstreamFilter(cursor = startUs)).handle {
                if (it is Item.Event && counter.isLast(it.event)) client.close()
            }
        }
    },
    "restitch, run" to { url, counter ->
        subscribed(url) { items ->
            items.run(maxAttempts = 1) { if (it is Item.Event && counter.isLast(it.event)) items.close() }
        }
    },
)

private fun List<Double>.median() = sorted()[size / 2]

private fun report(rounds: List<Map<String, Double>>) {
    println(
        "| Client | Events per second | Of bare OkHttp, median of rounds | Lowest | Highest |\n|---|---|---|---|---|",
    )
    for (name in CONTENDERS.keys) {
        val shares = rounds.map { 100 * it.getValue(name) / it.getValue("bare OkHttp") }
        val rate = rounds.map { it.getValue(name) }.median()
        val row = "| %s | %,.0f | %.0f %% | %.0f %% | %.0f %% |"
        println(row.format(name, rate, shares.median(), shares.min(), shares.max()))
    }
}

private suspend fun compare(source: String, url: String, events: Int, rounds: Int) {
    val rates = List(WARM_UP_ROUNDS + rounds) { round ->
        // The order turns, so that a change in the machine's load favours nobody.
        val names = CONTENDERS.keys.toList()
        names.indices.map { names[(it + round) % names.size] }.associateWith { name ->
            val started = System.nanoTime()
            CONTENDERS.getValue(name)(url, Counter(events))
            events * 1e9 / (System.nanoTime() - started)
        }
    }
    println("\nFrom $source (load %.1f)".format(ManagementFactory.getOperatingSystemMXBean().systemLoadAverage))
    report(rates.drop(WARM_UP_ROUNDS))
}

/** Takes the path of the test kit's Jetstream program, and the counts of events and rounds. */
fun main(args: Array<String>): Unit = runBlocking {
    val (events, rounds) = args.drop(1).map(String::toInt)
    val server = ProcessBuilder("node", args[0], """{"events":$events,"generate":{"startUs":$startUs,"stepUs":1000}}""")
        .redirectError(ProcessBuilder.Redirect.INHERIT).start()
    try {
        val url = server.inputStream.bufferedReader().readLine()
        println("$events events, $rounds rounds, Java ${Runtime.version().feature()}")
        compare("the test kit's server, which takes a core of this machine", url, events, rounds)
        val recorded = RecordedServer(buildList { readUntil(url) { add(it) && size == events } })
        recorded.use { compare("a recording of it, which takes next to no CPU", it.url, events, rounds) }
        reportFirstConnect()
    } finally {
        server.outputStream.close()
        http.dispatcher.executorService.shutdown()
    }
}
