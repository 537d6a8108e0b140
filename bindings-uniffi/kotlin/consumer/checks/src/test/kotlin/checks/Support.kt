package checks

import dev.restitch.Client
import dev.restitch.CloseInfo
import dev.restitch.ConnectOptions
import dev.restitch.DialTarget
import dev.restitch.ErrorCode
import dev.restitch.Item
import dev.restitch.RestitchException
import dev.restitch.RetryOptions
import dev.restitch.SocketListener
import dev.restitch.Transport
import dev.restitch.TransportSocket
import dev.restitch.custom.CustomClient
import dev.restitch.custom.CustomOptions
import dev.restitch.jetstream.JetstreamClient
import dev.restitch.jetstream.JetstreamOptions
import dev.restitch.nostr.EventTemplate
import dev.restitch.nostr.Filter
import dev.restitch.nostr.NostrClient
import dev.restitch.nostr.NostrEvent
import dev.restitch.nostr.NostrOptions
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.filterIsInstance
import kotlinx.coroutines.flow.take
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.job
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeoutOrNull
import kotlinx.serialization.Serializable
import kotlinx.serialization.json.Json
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.JsonPrimitive
import kotlinx.serialization.json.decodeFromJsonElement
import kotlinx.serialization.json.encodeToJsonElement
import kotlinx.serialization.json.int
import kotlinx.serialization.json.jsonPrimitive
import org.junit.Assert.assertEquals
import org.junit.Rule
import org.junit.rules.Timeout
import java.io.File
import java.net.InetAddress
import java.net.ServerSocket
import java.util.concurrent.CopyOnWriteArrayList
import java.util.concurrent.TimeUnit

val checkout = File(System.getProperty("restitch.checkout"))
val NOTES = Filter(kinds = listOf(1))
val LINE = listOf("line")

const val PLANT = """{
    "subscribe": { "send": { "op": "subscribe", "id": "{id}", "topic": "{topic}", "since": "{cursor}" }, "head": "head" },
    "read": { "send": { "op": "read", "id": "{id}", "topic": "{topic}" }, "data": "value" },
    "write": { "send": { "op": "write", "id": "{id}", "topic": "{topic}", "value": "{value}" } },
    "calls": { "ask": { "send": { "op": "{op}", "id": "{id}" }, "data": "type" } },
    "replyId": "replyTo",
    "event": { "when": { "type": "update" }, "topic": "topic", "cursor": "seq", "data": "value" },
    "error": { "when": { "type": "error" }, "message": "message", "topic": "topic" },
    "catchUp": "cursor",
    "cursor": { "type": "sequence", "earliest": 0 }
}"""

/** One of the test kit's servers, on loopback. */
class Server(kind: String) {
    val url = ask("start", kind).jsonPrimitive.content
    val connections: Int get() = ask("connections", url).jsonPrimitive.int
    val openConnections: Int get() = ask("openConnections", url).jsonPrimitive.int
    val subscriptions: Int get() = ask("subscriptions", url).jsonPrimitive.int
    val isCompressed: Boolean get() = Json.decodeFromJsonElement(ask("isCompressed", url))
    val dictionary: ByteArray get() = Json.decodeFromJsonElement(ask("dictionary", url))
    private var published = 0

    fun publish(count: Int) = apply { ask("publish", url, published, count).also { published += count } }

    fun publishLarge(length: Int) = apply { ask("publishLarge", url, length) }

    fun publishInRoom(vararg texts: String) = texts.forEach { ask("publishInRoom", url, it) }

    fun restart() = ask("restart", url)

    fun sendText(text: String) = ask("sendText", url, text)

    fun sendBinary() = ask("sendBinary", url)
}

/** Gives every request this answer. Without a status it accepts sockets, and says nothing on them. */
class Door(status: Int? = null, vararg headers: Pair<String, String>) {
    val url = ask("startDoor", """{"status":$status,"headers":${Json.encodeToString(headers.toMap())}}""".asJson())
        .jsonPrimitive.content

    /** The headers of each request, by their names in lower case. */
    val visits: List<Map<String, String>> get() = Json.decodeFromJsonElement(ask("visits", url))
}

/** Event streams and an echo, as test-servers/feed.ts describes. */
class Feed {
    @Serializable
    class Seen(val visits: List<Map<String, String>>, val sent: Int, val open: Int)

    val url = ask("startFeed").jsonPrimitive.content
    val httpUrl = url.replace("ws:", "http:")
    val seen: Seen get() = Json.decodeFromJsonElement(ask("seen", url))
}

/** The URL of a loopback port on which nothing listens. */
fun closedPort() = ServerSocket(0, 1, InetAddress.getLoopbackAddress()).use { "ws://127.0.0.1:${it.localPort}" }

fun String.asJson(): JsonElement = Json.parseToJsonElement(this)

private val servers: Process by lazy {
    ProcessBuilder("node", "$checkout/xtask/kotlin/test-servers.ts").redirectError(ProcessBuilder.Redirect.INHERIT)
        .start()
}
private val answers by lazy { servers.inputStream.bufferedReader() }

private fun ask(vararg words: Any): JsonElement = synchronized(servers) {
    val line = words.map { if (it is String) JsonPrimitive(it) else it }.joinToString(prefix = "[", postfix = "]\n")
    servers.outputStream.apply { write(line.toByteArray()) }.flush()
    Json.parseToJsonElement(answers.readLine())
}

fun sign(template: EventTemplate): NostrEvent {
    val spelling = Json(Json) { encodeDefaults = true }
    return Json.decodeFromJsonElement(ask("sign", spelling.encodeToJsonElement(template)))
}

/** Gives each test clients that close with it, and fails a deadlock. */
abstract class Checks {
    @get:Rule val deadline: Timeout =
        Timeout.builder().withTimeout(3, TimeUnit.MINUTES).withLookingForStuckThread(true).build()
    val reported = CopyOnWriteArrayList<RestitchException>()
    private val clients = CopyOnWriteArrayList<Client>()

    fun test(body: suspend CoroutineScope.() -> Unit): Unit = runBlocking {
        try {
            body()
        } finally {
            coroutineContext.job.children.forEach { it.cancel() }
            // One whose store was made to fail throws here too.
            clients.forEach { runCatching { it.closeAndJoin(drainMs = 0) } }
            clients.clear()
        }
    }

    private fun ConnectOptions.forTests() {
        retry = RetryOptions(initialDelayMs = 10, maxDelayMs = 50)
        onError = { reported += it }
    }

    fun nostr(url: String, options: NostrOptions.() -> Unit = {}) =
        NostrClient.connect(listOf(url)) { apply { forTests() }.options() }.also(clients::add)

    fun jetstream(url: String, options: JetstreamOptions.() -> Unit = {}) =
        JetstreamClient.connect(listOf(url)) { apply { forTests() }.options() }.also(clients::add)

    fun plant(url: String, options: CustomOptions.() -> Unit = {}) =
        CustomClient.connect(url, PLANT) { apply { forTests() }.options() }.also(clients::add)

    fun custom(url: String, protocol: JsonObject, options: CustomOptions.() -> Unit = {}) =
        CustomClient.connect(url, protocol) { apply { forTests() }.options() }.also(clients::add)

    suspend fun awaitReport(code: ErrorCode, words: String = "") =
        until({ "$code with \"$words\" among $reported" }) { reported.any { it.code == code && words in it.message } }
}

suspend fun until(expected: () -> String = { "the condition" }, condition: () -> Boolean) {
    withTimeoutOrNull(60_000) { while (!condition()) delay(5) } ?: throw AssertionError("Expected ${expected()}")
}

inline fun assertFails(code: ErrorCode, call: () -> Unit): RestitchException {
    val error = runCatching(call).exceptionOrNull()
    if (error !is RestitchException) throw AssertionError("Expected $code, got $error", error)
    assertEquals(error.message, code, error.code)
    return error
}

suspend fun <E> Flow<Item<E, *>>.firstEvents(count: Int): List<Item.Event<E>> =
    filterIsInstance<Item.Event<E>>().take(count).toList()

/** Only [InstantRelay] is ever asked for it. */
const val NOWHERE = "ws://relay.invalid"

/** A relay that answers inside `dial` and `send`, and has [stored]. [hook] hears each call first. */
class InstantRelay(private val stored: List<NostrEvent> = emptyList(), private val hook: (String) -> Unit = {}) :
    Transport {
    val calls = CopyOnWriteArrayList<String>()
    val targets = CopyOnWriteArrayList<DialTarget>()

    @Volatile lateinit var latest: SocketListener

    private fun record(call: String) = hook(call.also(calls::add))

    override fun dial(target: DialTarget, listener: SocketListener): TransportSocket {
        targets += target
        latest = listener
        record("dial")
        listener.onOpen()
        return object : TransportSocket {
            override fun send(text: String) {
                record("send")
                val (verb, subject) = Json.decodeFromString<List<JsonElement>>(text)
                if (verb.jsonPrimitive.content == "EVENT") {
                    listener.onText("""["OK","${Json.decodeFromJsonElement<NostrEvent>(subject).id}",true,""]""")
                } else if (verb.jsonPrimitive.content == "REQ") {
                    for (event in stored) listener.onText("""["EVENT",$subject,${Json.encodeToString(event)}]""")
                    listener.onText("""["EOSE",$subject]""")
                }
            }

            override fun close() {
                record("close")
                listener.onClose(CloseInfo(1000))
            }

            override fun detach() = record("detach")
        }
    }
}
