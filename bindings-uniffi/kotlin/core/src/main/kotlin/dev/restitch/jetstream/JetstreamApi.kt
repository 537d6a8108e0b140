package dev.restitch.jetstream

import dev.restitch.ClientApi
import dev.restitch.DEFAULT_LIST_SIZE
import dev.restitch.EventList
import dev.restitch.ItemFlow
import dev.restitch.SubscribeOptions
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.flow.StateFlow
import kotlinx.serialization.KSerializer
import kotlinx.serialization.json.JsonObject

/** What a screen needs of a [JetstreamClient]. A test gives it a `FakeJetstreamClient`. */
interface JetstreamApi : ClientApi {
    fun items(
        filter: JetstreamFilter = JetstreamFilter(),
        replay: Boolean = false,
        options: SubscribeOptions.() -> Unit = {},
    ): ItemFlow<JetstreamItem<JsonObject>> = items(filter, JsonObject.serializer(), replay, options)

    /** Decodes each commit's record with [record]. With [replay], the history of the journal comes first. */
    fun <R> items(
        filter: JetstreamFilter,
        record: KSerializer<R>,
        replay: Boolean = false,
        options: SubscribeOptions.() -> Unit = {},
    ): ItemFlow<JetstreamItem<R>>

    /** The newest [limit] events, for as long as the state is collected. With a name it is kept in the store. */
    fun <R> list(
        filter: JetstreamFilter,
        record: KSerializer<R>,
        scope: CoroutineScope,
        limit: Int = DEFAULT_LIST_SIZE,
        options: SubscribeOptions.() -> Unit = {},
    ): StateFlow<EventList<JetstreamEvent<R>, Long>>
}
