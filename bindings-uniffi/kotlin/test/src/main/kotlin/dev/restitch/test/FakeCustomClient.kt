package dev.restitch.test

import dev.restitch.EventList
import dev.restitch.ItemFlow
import dev.restitch.Outbox
import dev.restitch.ResultItem
import dev.restitch.custom.CallResult
import dev.restitch.custom.CustomApi
import dev.restitch.custom.CustomItem
import dev.restitch.custom.CustomSubscribeOptions
import dev.restitch.custom.WaitingCall
import dev.restitch.internal.ListBuilder
import dev.restitch.internal.admits
import dev.restitch.internal.itemMaker
import dev.restitch.internal.json
import dev.restitch.internal.prepareForList
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.StateFlow
import kotlinx.serialization.DeserializationStrategy
import kotlinx.serialization.SerializationStrategy
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonObject
import java.util.concurrent.CopyOnWriteArrayList
import java.util.concurrent.atomic.AtomicLong
import kotlin.coroutines.EmptyCoroutineContext

/** An event of a [FakeCustomClient]. */
data class FakeTopicEvent(val topic: String, val event: JsonElement)

class FakeCustomClient :
    FakeClient<FakeTopicEvent, String>(),
    CustomApi {
    override val writes = FakeOutbox<WaitingCall, CallResult>(this)
    private val received = CopyOnWriteArrayList<WaitingCall>()
    private val lastCursor = AtomicLong()
    private val lastCall = AtomicLong()

    override val outbox: Outbox<WaitingCall, CallResult> get() = writes

    /** The server's reply to a read, a write or a call. Throw a `RestitchException` to fail it. */
    var reply: (WaitingCall) -> JsonElement? = { null }

    /** What has reached the server. */
    val calls: List<WaitingCall> get() = received.toList()

    fun emit(topic: String, event: JsonElement) {
        val cursor = "${lastCursor.incrementAndGet()}"
        stream.add(
            FakeContent(raw = "$event", id = cursor, topic = topic, cursor = cursor),
            FakeTopicEvent(topic, event),
        )
    }

    fun <E> emit(topic: String, event: E, type: SerializationStrategy<E>): Unit =
        emit(topic, json.encodeToJsonElement(type, event))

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
    ) = itemsOf(options, replay, itemMaker(event) { it }) { topics?.contains(it.topic) != false }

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
            .stateOf(items, scope, EmptyCoroutineContext)
    }

    override suspend fun call(
        name: String,
        values: Map<String, JsonElement>,
        outbox: Boolean?,
        id: String?,
        timeoutMs: Long?,
    ): CallResult {
        val call = WaitingCall(id ?: "${lastCall.incrementAndGet()}", 0, sent = false, name, JsonObject(values))
        return writes.write(call.id, call, outbox == true) { send(call.copy(sent = true)) }
            ?: CallResult(call.id, queued = true)
    }

    private fun send(call: WaitingCall): CallResult {
        val answer = reply(call.also(received::add))
        return CallResult(call.id, queued = false, answer, answer?.toString())
    }

    override fun results(): Flow<ResultItem<CallResult>> = writes.results()
}
