// The Kotlin consumer. testkit/scenarios/README.md describes what it reads and writes.

package checks

import dev.restitch.BufferOptions
import dev.restitch.Client
import dev.restitch.ConnectOptions
import dev.restitch.Item
import dev.restitch.RetryOptions
import dev.restitch.Store
import dev.restitch.Subscription
import dev.restitch.WatchdogOptions
import dev.restitch.custom.CustomClient
import dev.restitch.fileStore
import dev.restitch.jetstream.JetstreamClient
import dev.restitch.jetstream.JetstreamFilter
import dev.restitch.nostr.Filter
import dev.restitch.nostr.NostrClient
import dev.restitch.protocols.graphqlWs
import dev.restitch.protocols.sse
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlinx.serialization.Serializable
import kotlinx.serialization.json.Json
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.JsonPrimitive
import kotlinx.serialization.json.buildJsonObject
import kotlinx.serialization.json.put
import java.io.File
import kotlin.concurrent.thread

@Serializable
private class Config(
    val protocol: String,
    val url: String,
    val retry: RetryOptions,
    val watchdog: WatchdogOptions,
    val description: JsonObject? = null,
    val token: String? = null,
    val bufferItems: Int? = null,
    val store: String? = null,
    val holdAt: Int? = null,
)

@Serializable
data class Numbered(val index: Int)

@Serializable
private class Update(val value: Int)

@Serializable
private class Tick(val n: Int)

@Serializable
private class TickResult(val tick: Tick)

private const val TICKS = "subscription(\$after: Int) { tick(after: \$after) { n } }"

private class Consumer(private val config: Config, private val durable: Store?) {
    private val storedName = durable?.let { "scenario" }
    private val shared: ConnectOptions.() -> Unit = {
        store = durable
        retry = config.retry
        watchdog = config.watchdog
        buffer = BufferOptions(maxItems = config.bufferItems)
        onError = { System.err.println(it) }
    }

    suspend fun run() = when (config.protocol) {
        "nostr" -> NostrClient.connect(listOf(config.url), shared).run {
            consume(this, subscribe(Filter(kinds = listOf(1))) { name = storedName }) { it.content.toInt() }
        }

        "jetstream" -> JetstreamClient.connect(listOf(config.url), shared).run {
            val commits = subscribe(JetstreamFilter(), Numbered.serializer()) { name = storedName }
            consume(this, commits) { checkNotNull(it.commit?.record).index }
        }

        "sse" -> CustomClient.connect(config.url, sse()) {
            shared()
            headers = mapOf("Authorization" to "Bearer ${config.token}")
        }.run {
            consume(this, subscribe(listOf("tick"), Tick.serializer()) { name = storedName }) { it.n }
        }

        "graphqlWs" -> CustomClient.connect(config.url, graphqlWs(cursor = "/tick/n", resumeWith = "after")) {
            shared()
            values = mapOf("connectionParams" to buildJsonObject { put("token", config.token) })
        }.run {
            val ticks = subscribe(listOf("tick"), TickResult.serializer()) {
                name = storedName
                values = mapOf("query" to JsonPrimitive(TICKS))
            }
            consume(this, ticks) { it.tick.n }
        }

        else -> CustomClient.connect(config.url, checkNotNull(config.description), shared).run {
            consume(this, subscribe(listOf("line"), Update.serializer()) { name = storedName }) { it.value }
        }
    }

    private suspend fun <E> consume(client: Client, sub: Subscription<E, *, *>, indexOf: (E) -> Int) = coroutineScope {
        val released = CompletableDeferred<Unit>()
        thread(isDaemon = true) {
            while (readlnOrNull() != null) released.complete(Unit)
            client.close()
        }
        val watching = launch {
            client.status.collect { if (it.catchUp.throttled > 0) println("""{"type":"throttled"}""") }
        }
        var events = 0
        sub.run { item ->
            when (item) {
                is Item.CaughtUp -> println("""{"type":"caughtUp"}""")

                is Item.Gap -> println("""{"type":"gap","reason":"${item.reason}"}""")

                is Item.Event -> {
                    val line = buildJsonObject {
                        put("type", "event")
                        put("index", indexOf(item.event))
                        put("redelivered", item.redelivered)
                        put("topic", item.topic)
                        put("cursor", item.cursor)
                    }
                    println(line)
                    if (++events == config.holdAt) released.await()
                }
            }
        }
        client.closeAndJoin()
        watching.cancel()
    }
}

fun main(args: Array<String>): Unit = runBlocking {
    val config = Json.decodeFromString<Config>(args.last())
    config.store?.let { fileStore(File(it)) }.use { Consumer(config, it).run() }
}
