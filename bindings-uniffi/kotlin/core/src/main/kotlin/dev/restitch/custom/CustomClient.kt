package dev.restitch.custom

import dev.restitch.Ack
import dev.restitch.Client
import dev.restitch.ErrorCode
import dev.restitch.EventList
import dev.restitch.Item
import dev.restitch.ItemFlow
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
import dev.restitch.internal.Causes
import dev.restitch.internal.ClientOutbox
import dev.restitch.internal.ColdItems
import dev.restitch.internal.HostFunction
import dev.restitch.internal.ListBuilder
import dev.restitch.internal.Opening
import dev.restitch.internal.Wiring
import dev.restitch.internal.admits
import dev.restitch.internal.itemMaker
import dev.restitch.internal.json
import dev.restitch.internal.prepareForList
import dev.restitch.internal.toHeaders
import dev.restitch.internal.toNative
import dev.restitch.internal.wide
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.flow.StateFlow
import kotlinx.serialization.DeserializationStrategy
import kotlinx.serialization.Serializable
import kotlinx.serialization.SerializationException
import kotlinx.serialization.json.JsonArray
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonNull
import kotlinx.serialization.json.JsonObject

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
class CustomClient private constructor(opening: Opening) :
    Client(opening),
    CustomApi {
    override val outbox: Outbox<WaitingCall, CallResult> get() = ClientOutbox(link, ::waitingCallOf, ::callResultOf)

    override fun <E> items(
        topics: List<String>?,
        event: DeserializationStrategy<E>,
        replay: Boolean,
        options: CustomSubscribeOptions.() -> Unit,
    ): ItemFlow<CustomItem<E>> = items(topics, event, replay, CustomSubscribeOptions().apply(options))

    private fun <E> items(
        topics: List<String>?,
        event: DeserializationStrategy<E>,
        replay: Boolean,
        options: CustomSubscribeOptions,
    ): ItemFlow<CustomItem<E>> {
        val request = NativeRequest.Subscribe(NativeFilter.Custom(topics), options.toRecord())
        return ColdItems(link, request, replay, itemMaker(event) { it })
    }

    override fun <E> list(
        topics: List<String>?,
        event: DeserializationStrategy<E>,
        scope: CoroutineScope,
        limit: Int,
        options: CustomSubscribeOptions.() -> Unit,
    ): StateFlow<EventList<E, String>> {
        val given = CustomSubscribeOptions().apply(options)
        val items = items(topics, event, given.prepareForList(), given)
        return ListBuilder<E, String>(limit, order = null) { topics.admits(it.topic) }
            .stateOf(items, scope, Dispatchers.Default)
    }

    /** Subscribes now, for a caller that will close the subscription or read it. A screen uses [items] or [list]. */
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
        val given = CustomSubscribeOptions().apply(options).toRecord()
        return Subscription(link, itemMaker(event) { it }, { NativeFilter.Custom(it) }, topics, given)
    }

    override suspend fun call(
        name: String,
        values: Map<String, JsonElement>,
        outbox: Boolean?,
        id: String?,
        timeoutMs: Long?,
    ): CallResult {
        val request = NativeRequest.Call(name, values.toNative(), NativeCallOptions(outbox, id, timeoutMs?.wide()))
        return callResultOf(if (name == "write" || outbox == true) link.write(request) else link.request(request))
    }

    override fun results(): Results<CallResult> = results(ack = null)

    fun results(ack: Ack?): Results<CallResult> = Results(
        link,
        ::callResultOf,
        acksOnNext =
        ack != null && ack != Ack.MANUAL,
    )

    companion object {
        /**
         * Returns at once. If the description or an option is wrong, the status is `FAILED` and every call throws why.
         *
         * @param url with `{topic}` or `{cursor}` in it, each topic gets a socket of its own.
         * @param protocol one of `dev.restitch.protocols`, or your own JSON as docs/custom.md explains it.
         */
        fun connect(url: String, protocol: JsonObject, options: (CustomOptions.() -> Unit)? = null): CustomClient =
            open(url, protocol, options)

        /** Takes the description as JSON text. */
        fun connect(url: String, protocol: String, options: (CustomOptions.() -> Unit)? = null): CustomClient =
            open(url, protocol, options)

        private fun open(url: String, protocol: Any, options: (CustomOptions.() -> Unit)?): CustomClient {
            val given = CustomOptions()
            options?.invoke(given)
            return CustomClient(Opening(given, CustomWiring(url, protocol, given)))
        }
    }
}

/** [description] is JSON text or an object. Its `toString` keeps every digit of a number, which an encoder does not. */
private class CustomWiring(private val url: String, private val description: Any, private val options: CustomOptions) :
    Wiring {
    override fun protocol(causes: Causes): NativeProtocol = NativeProtocol.Custom(
        url = url,
        description = checked(description.toString()),
        values = options.values.toNative(),
        headers = options.headers.toHeaders(),
        timeoutMs = options.timeoutMs?.wide(),
        refreshTimeoutMs = options.refreshTimeoutMs?.wide(),
        hasPage = options.page != null,
        codec = options.codec?.let { AppCodec(it, causes) },
    )

    override fun functions(): HostFunction = { function ->
        val asked = (function as NativeFunction.CustomPage).v1
        val rows = checkNotNull(options.page)(PageRequest(asked.topic, asked.after, asked.before, asked.limit.toInt()))
        NativeReply.Text(JsonArray(rows).toString())
    }

    private fun checked(text: String): String = try {
        json.decodeFromString<JsonObject>(text).toString()
    } catch (cause: SerializationException) {
        val message = "protocol must be a JSON object: ${cause.message}"
        throw RestitchException(ErrorCode.INVALID_ARGUMENT, message, "protocol", cause = cause)
    }
}
