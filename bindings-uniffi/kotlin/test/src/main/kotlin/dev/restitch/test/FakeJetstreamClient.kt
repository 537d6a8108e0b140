package dev.restitch.test

import dev.restitch.EventList
import dev.restitch.ItemFlow
import dev.restitch.SubscribeOptions
import dev.restitch.internal.ListBuilder
import dev.restitch.internal.admits
import dev.restitch.internal.itemMaker
import dev.restitch.internal.json
import dev.restitch.internal.prepareForList
import dev.restitch.jetstream.JetstreamApi
import dev.restitch.jetstream.JetstreamEvent
import dev.restitch.jetstream.JetstreamFilter
import dev.restitch.jetstream.JetstreamItem
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.flow.StateFlow
import kotlinx.serialization.KSerializer
import kotlinx.serialization.json.JsonObject
import kotlin.coroutines.EmptyCoroutineContext

class FakeJetstreamClient :
    FakeClient<JetstreamEvent<*>, Long>(),
    JetstreamApi {
    fun emit(event: JetstreamEvent<JsonObject>): Unit = emit(event, JsonObject.serializer())

    /** Each subscription decodes the event anew, with its own type of record. */
    fun <R> emit(event: JetstreamEvent<R>, record: KSerializer<R>) {
        val raw = json.encodeToString(JetstreamEvent.serializer(record), event)
        stream.add(FakeContent(raw = raw, id = "${event.did} ${event.timeUs}", cursor = "${event.timeUs}"), event)
    }

    override fun <R> items(
        filter: JetstreamFilter,
        record: KSerializer<R>,
        replay: Boolean,
        options: SubscribeOptions.() -> Unit,
    ): ItemFlow<JetstreamItem<R>> = items(filter, record, replay, SubscribeOptions().apply(options))

    private fun <R> items(filter: JetstreamFilter, record: KSerializer<R>, replay: Boolean, options: SubscribeOptions) =
        itemsOf(options, replay, itemMaker(JetstreamEvent.serializer(record), String::toLong)) { filter.matches(it) }

    override fun <R> list(
        filter: JetstreamFilter,
        record: KSerializer<R>,
        scope: CoroutineScope,
        limit: Int,
        options: SubscribeOptions.() -> Unit,
    ): StateFlow<EventList<JetstreamEvent<R>, Long>> {
        val given = SubscribeOptions().apply(options)
        val items = items(filter, record, given.prepareForList(), given)
        return ListBuilder<JetstreamEvent<R>, Long>(limit, order = null) { filter.admits(it.event) }
            .stateOf(items, scope, EmptyCoroutineContext)
    }
}

private fun JetstreamFilter.matches(event: JetstreamEvent<*>) = admits(event) && event.timeUs >= (cursor ?: 0)
