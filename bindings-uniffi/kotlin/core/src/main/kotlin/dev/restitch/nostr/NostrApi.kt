package dev.restitch.nostr

import dev.restitch.ClientApi
import dev.restitch.DEFAULT_LIST_SIZE
import dev.restitch.EventList
import dev.restitch.ItemFlow
import dev.restitch.Outbox
import dev.restitch.ResultItem
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.StateFlow

/** A gap's range is in Unix seconds. */
typealias NostrList = EventList<NostrEvent, Long>

internal val OLDEST_FIRST: Comparator<NostrEvent> = compareBy({ it.createdAt }, { it.id })

/** What a screen needs of a [NostrClient]. A test gives it a `FakeNostrClient`. */
interface NostrApi : ClientApi {
    val outbox: Outbox<WaitingEvent, PublishResult>

    /** With [replay], the history of the subscription's journal comes first. */
    fun items(
        filters: List<Filter>,
        replay: Boolean = false,
        options: NostrSubscribeOptions.() -> Unit = {},
    ): ItemFlow<NostrItem>

    fun items(
        filter: Filter,
        replay: Boolean = false,
        options: NostrSubscribeOptions.() -> Unit = {},
    ): ItemFlow<NostrItem> = items(listOf(filter), replay, options)

    /** The newest [limit] events, for as long as the state is collected. With a name it is kept in the store. */
    fun list(
        filters: List<Filter>,
        scope: CoroutineScope,
        limit: Int = DEFAULT_LIST_SIZE,
        options: NostrSubscribeOptions.() -> Unit = {},
    ): StateFlow<NostrList>

    fun list(
        filter: Filter,
        scope: CoroutineScope,
        limit: Int = DEFAULT_LIST_SIZE,
        options: NostrSubscribeOptions.() -> Unit = {},
    ): StateFlow<NostrList> = list(listOf(filter), scope, limit, options)

    /** Reads one page of stored events from every relay. [before] is the `next` of the page before. */
    suspend fun query(
        filters: List<Filter>,
        before: String? = null,
        limit: Int? = null,
        relays: List<String>? = null,
        timeoutMs: Long? = null,
        routes: Map<String, Filter>? = null,
    ): QueryResult

    /** Reads the page that ends just [before] a Unix time in seconds. */
    suspend fun query(
        filters: List<Filter>,
        before: Long,
        limit: Int? = null,
        relays: List<String>? = null,
        timeoutMs: Long? = null,
        routes: Map<String, Filter>? = null,
    ): QueryResult

    /** Asks each relay how many events match, by NIP-45. */
    suspend fun count(filters: List<Filter>, relays: List<String>? = null, timeoutMs: Long? = null): CountResult

    /**
     * With [outbox], the event is stored first and sent when a relay is connected, also after a restart.
     * The publish goes on if its caller is cancelled, and a failure then goes to `onError`.
     */
    suspend fun publish(
        event: NostrEvent,
        relays: List<String>? = null,
        outbox: Boolean? = null,
        timeoutMs: Long? = null,
    ): PublishResult

    /** Has the `signer` sign the event first. */
    suspend fun publish(
        template: EventTemplate,
        relays: List<String>? = null,
        outbox: Boolean? = null,
        timeoutMs: Long? = null,
    ): PublishResult

    /** How queued events have ended. Each collector gets every result, until it is acknowledged. */
    fun results(): Flow<ResultItem<PublishResult>>
}
