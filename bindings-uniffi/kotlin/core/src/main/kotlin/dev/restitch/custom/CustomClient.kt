package dev.restitch.custom

import dev.restitch.Ack
import dev.restitch.Client
import dev.restitch.ErrorCode
import dev.restitch.Item
import dev.restitch.Outbox
import dev.restitch.RestitchException
import dev.restitch.Results
import dev.restitch.Subscription
import dev.restitch.ffi.NativeCallOptions
import dev.restitch.ffi.NativeFilter
import dev.restitch.ffi.NativeFunction
import dev.restitch.ffi.NativeProtocol
import dev.restitch.ffi.NativeReply
import dev.restitch.ffi.NativeRequest
import dev.restitch.ffi.NativeResponse
import dev.restitch.ffi.NativeWaitingWrite
import dev.restitch.internal.Link
import dev.restitch.internal.json
import dev.restitch.internal.toHeaders
import dev.restitch.internal.toNative
import dev.restitch.internal.wide
import kotlinx.serialization.DeserializationStrategy
import kotlinx.serialization.Serializable
import kotlinx.serialization.SerializationException
import kotlinx.serialization.json.JsonArray
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonNull
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.JsonPrimitive

/** A gap's bounds are text, so that no digit is lost. */
typealias CustomItem<E> = Item<E, String>

/** Its filter is a list of topics, or null for everything that the socket carries. */
typealias CustomSubscription<E> = Subscription<E, String, List<String>?>

@Serializable
data class CallResult(
    val id: String,
    /** It waits in the outbox, and its final result will come through `client.results()`. */
    val queued: Boolean,
    /** Null where no reply is described. */
    val reply: JsonElement? = null,
    /** The reply's JSON. */
    val raw: String? = null,
) {
    /** Throws [ErrorCode.BAD_FRAME] if the reply does not fit the type. */
    fun <R> reply(type: DeserializationStrategy<R>): R = try {
        json.decodeFromString(type, raw ?: "null")
    } catch (cause: IllegalArgumentException) {
        throw RestitchException(ErrorCode.BAD_FRAME, "reply $id cannot be decoded: ${cause.message}", cause = cause)
    }
}

/** A write or a call in the outbox. */
@Serializable
data class WaitingCall(
    val id: String,
    /** Unix milliseconds. */
    val queuedAt: Long,
    /** The server may have it already. */
    val sent: Boolean,
    /** `write`, or the name of one of the description's `calls`. */
    val name: String,
    /** Those of a `write` are `topic` and `value`. */
    val values: JsonObject,
)

private fun waitingCallOf(write: NativeWaitingWrite): WaitingCall = with(write) {
    WaitingCall(id, queuedAt.toLong(), sent, name.orEmpty(), json.decodeFromString<JsonObject>(values ?: "{}"))
}

private fun callResultOf(response: NativeResponse): CallResult = with((response as NativeResponse.Called).v1) {
    CallResult(id, queued, reply?.let(json::parseToJsonElement)?.takeUnless { it is JsonNull }, raw)
}

/** Speaks a protocol that is described as data. */
class CustomClient private constructor(link: Link) : Client(link) {
    val outbox: Outbox<WaitingCall, CallResult> = Outbox(link, ::waitingCallOf, ::callResultOf)

    /** With no topics, it gets everything that the socket carries. */
    fun subscribe(
        topics: List<String>? = null,
        options: CustomSubscribeOptions.() -> Unit = {},
    ): CustomSubscription<JsonElement> = subscribe(topics, JsonElement.serializer(), options)

    /** Decodes each event with [event]. */
    fun <E> subscribe(
        topics: List<String>?,
        event: DeserializationStrategy<E>,
        options: CustomSubscribeOptions.() -> Unit = {},
    ): CustomSubscription<E> {
        val given = CustomSubscribeOptions().apply(options)
        val cursor = given.cursor?.let { JsonPrimitive(it).toString() }
        val native = given.toNative(catchUp = given.catchUp, keep = given.keep, cursor = cursor, values = given.values)
        return Subscription(link, event, { it }, { NativeFilter.Custom(it) }, topics, native)
    }

    /** Sends the description's `read` for a topic. */
    suspend fun read(topic: String, timeoutMs: Long? = null): CallResult =
        call("read", mapOf("topic" to JsonPrimitive(topic)), timeoutMs = timeoutMs)

    /** Sends the description's `write` with `{topic}` and `{value}`, as [call] does. */
    suspend fun write(
        topic: String,
        value: JsonElement,
        outbox: Boolean? = null,
        id: String? = null,
        timeoutMs: Long? = null,
    ): CallResult = call("write", mapOf("topic" to JsonPrimitive(topic), "value" to value), outbox, id, timeoutMs)

    /**
     * Sends one of the description's `calls`, at most once.
     *
     * @param outbox store the call first, and send it when connected, also after a restart.
     * @param id names the call in [results] and as `{writeId}`. The default is random.
     */
    suspend fun call(
        name: String,
        values: Map<String, JsonElement> = emptyMap(),
        outbox: Boolean? = null,
        id: String? = null,
        timeoutMs: Long? = null,
    ): CallResult {
        val options = NativeCallOptions(outbox, id, timeoutMs?.wide())
        return callResultOf(link.request(NativeRequest.Call(name, values.toNative(), options)))
    }

    fun results(ack: Ack? = null): Results<CallResult> = Results(link, ::callResultOf, ack)

    companion object {
        /**
         * Checks the description and returns, without waiting for the network.
         *
         * @param url with `{topic}` or `{cursor}` in it, each topic gets a socket of its own.
         * @param protocol one of `dev.restitch.protocols`, or your own JSON as docs/custom.md explains it.
         */
        fun connect(url: String, protocol: JsonObject, options: CustomOptions.() -> Unit = {}): CustomClient {
            val given = CustomOptions().apply(options)
            val page = given.page
            val wire = NativeProtocol.Custom(
                url = url,
                // `toString` keeps every digit of a number, which an encoder does not.
                description = protocol.toString(),
                values = given.values.toNative(),
                headers = given.headers.toHeaders(),
                timeoutMs = given.timeoutMs?.wide(),
                refreshTimeoutMs = given.refreshTimeoutMs?.wide(),
                hasPage = page != null,
                codec = given.codec?.let(::AppCodec),
            )
            val link = Link(wire, given) { function ->
                val asked = (function as NativeFunction.CustomPage).v1
                val rows = checkNotNull(page)(PageRequest(asked.topic, asked.after, asked.before, asked.limit.toInt()))
                NativeReply.Text(JsonArray(rows).toString())
            }
            return CustomClient(link)
        }

        /** Takes the description as JSON text. */
        fun connect(url: String, protocol: String, options: CustomOptions.() -> Unit = {}): CustomClient {
            val description = try {
                json.decodeFromString<JsonObject>(protocol)
            } catch (cause: SerializationException) {
                val message = "protocol must be a JSON object: ${cause.message}"
                throw RestitchException(ErrorCode.INVALID_ARGUMENT, message, "protocol", cause = cause)
            }
            return connect(url, description, options)
        }
    }
}
