package dev.restitch.custom

import dev.restitch.ClientApi
import dev.restitch.DEFAULT_LIST_SIZE
import dev.restitch.EventList
import dev.restitch.ItemFlow
import dev.restitch.Outbox
import dev.restitch.ResultItem
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.StateFlow
import kotlinx.serialization.DeserializationStrategy
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonPrimitive

/** What a screen needs of a [CustomClient]. A test gives it a `FakeCustomClient`. */
interface CustomApi : ClientApi {
    val outbox: Outbox<WaitingCall, CallResult>

    /** With no topics, it gets everything that the socket carries. */
    fun items(
        topics: List<String>? = null,
        replay: Boolean = false,
        options: CustomSubscribeOptions.() -> Unit = {},
    ): ItemFlow<CustomItem<JsonElement>> = items(topics, JsonElement.serializer(), replay, options)

    /** Decodes each event with [event]. With [replay], the history of the subscription's journal comes first. */
    fun <E> items(
        topics: List<String>?,
        event: DeserializationStrategy<E>,
        replay: Boolean = false,
        options: CustomSubscribeOptions.() -> Unit = {},
    ): ItemFlow<CustomItem<E>>

    /** The newest [limit] events, for as long as the state is collected. With a name it is kept in the store. */
    fun <E> list(
        topics: List<String>?,
        event: DeserializationStrategy<E>,
        scope: CoroutineScope,
        limit: Int = DEFAULT_LIST_SIZE,
        options: CustomSubscribeOptions.() -> Unit = {},
    ): StateFlow<EventList<E, String>>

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
     * Sends one of the description's `calls`, at most once. A `write`, or a call with [outbox], goes on
     * if its caller is cancelled, and a failure then goes to `onError`.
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
    ): CallResult

    /** How queued calls have ended. Each collector gets every result, until it is acknowledged. */
    fun results(): Flow<ResultItem<CallResult>>
}
