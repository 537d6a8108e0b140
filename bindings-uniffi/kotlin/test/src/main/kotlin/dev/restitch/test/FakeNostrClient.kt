package dev.restitch.test

import dev.restitch.ErrorCode
import dev.restitch.ItemFlow
import dev.restitch.Outbox
import dev.restitch.RestitchException
import dev.restitch.ResultItem
import dev.restitch.internal.ListBuilder
import dev.restitch.internal.admits
import dev.restitch.internal.itemMaker
import dev.restitch.internal.json
import dev.restitch.internal.prepareForList
import dev.restitch.nostr.CountResult
import dev.restitch.nostr.CountStatus
import dev.restitch.nostr.EventTemplate
import dev.restitch.nostr.Filter
import dev.restitch.nostr.NostrApi
import dev.restitch.nostr.NostrEvent
import dev.restitch.nostr.NostrItem
import dev.restitch.nostr.NostrList
import dev.restitch.nostr.NostrSubscribeOptions
import dev.restitch.nostr.OLDEST_FIRST
import dev.restitch.nostr.PublishResult
import dev.restitch.nostr.PublishStatus
import dev.restitch.nostr.QueryResult
import dev.restitch.nostr.RelayCount
import dev.restitch.nostr.RelayResult
import dev.restitch.nostr.Signer
import dev.restitch.nostr.WaitingEvent
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.StateFlow
import kotlinx.coroutines.withContext
import java.util.concurrent.CopyOnWriteArrayList
import kotlin.coroutines.EmptyCoroutineContext

/** A client and its one relay. A subscription gets every event that its filters match, whatever their `limit`. */
class FakeNostrClient :
    FakeClient<NostrEvent, Long>(),
    NostrApi {
    override val writes = FakeOutbox<WaitingEvent, PublishResult>(this)
    private val accepted = CopyOnWriteArrayList<NostrEvent>()

    override val outbox: Outbox<WaitingEvent, PublishResult> get() = writes

    var signer: Signer = Signer { nostrEvent(it.content, it.kind, it.tags, it.createdAt) }

    /** The relay's reason to reject an event, or null to accept it. Throw a [RestitchException] to fail the publish. */
    var refuse: (NostrEvent) -> String? = { null }

    /** What the relay has accepted from the app. Subscriptions get it too. */
    val published: List<NostrEvent> get() = accepted.toList()

    /** The relay has these from now on. One that it has already is dropped, as a duplicate would be. */
    fun emit(vararg events: NostrEvent) = events.forEach { event ->
        if (stream.subjects.none { it.id == event.id }) {
            stream.add(FakeContent(raw = json.encodeToString(event), id = event.id), event)
        }
    }

    override fun items(
        filters: List<Filter>,
        replay: Boolean,
        options: NostrSubscribeOptions.() -> Unit,
    ): ItemFlow<NostrItem> = items(filters, replay, NostrSubscribeOptions().apply(options))

    private fun items(filters: List<Filter>, replay: Boolean, options: NostrSubscribeOptions) =
        itemsOf(options, replay, itemMaker(NostrEvent.serializer(), String::toLong)) { filters.match(it) }

    override fun list(
        filters: List<Filter>,
        scope: CoroutineScope,
        limit: Int,
        options: NostrSubscribeOptions.() -> Unit,
    ): StateFlow<NostrList> {
        val given = NostrSubscribeOptions().apply(options)
        val items = items(filters, given.prepareForList(), given)
        return ListBuilder<NostrEvent, Long>(limit, OLDEST_FIRST) { item -> filters.any { it.admits(item.event) } }
            .stateOf(items, scope, EmptyCoroutineContext)
    }

    override suspend fun query(
        filters: List<Filter>,
        before: String?,
        limit: Int?,
        relays: List<String>?,
        timeoutMs: Long?,
        routes: Map<String, Filter>?,
    ): QueryResult = stored(filters).let {
        page(it.drop(it.indexOfFirst { last -> last.id == before } + 1), filters, limit)
    }

    override suspend fun query(
        filters: List<Filter>,
        before: Long,
        limit: Int?,
        relays: List<String>?,
        timeoutMs: Long?,
        routes: Map<String, Filter>?,
    ): QueryResult = page(stored(filters).filter { it.createdAt < before }, filters, limit)

    override suspend fun count(filters: List<Filter>, relays: List<String>?, timeoutMs: Long?): CountResult {
        val count = stored(filters).size.toLong()
        return CountResult(count, listOf(RelayCount(FAKE_SERVER, CountStatus.COUNTED, count, false, "")))
    }

    private fun stored(filters: List<Filter>): List<NostrEvent> {
        if (!isConnected) throw RestitchException(ErrorCode.NOT_CONNECTED, "no relay is connected")
        return stream.subjects.filter { filters.match(it) }.sortedWith(OLDEST_FIRST.reversed())
    }

    private fun page(events: List<NostrEvent>, filters: List<Filter>, limit: Int?): QueryResult {
        val page = events.take(limit ?: filters.sumOf { it.limit ?: events.size })
        val next = page.lastOrNull()?.id?.takeIf { page.size < events.size }
        return QueryResult(page, next, complete = true, seenOn = page.associate { it.id to listOf(FAKE_SERVER) })
    }

    override suspend fun publish(
        event: NostrEvent,
        relays: List<String>?,
        outbox: Boolean?,
        timeoutMs: Long?,
    ): PublishResult {
        val queued = listOf(RelayResult(FAKE_SERVER, PublishStatus.QUEUED, ""))
        val waiting = WaitingEvent(event.id, event.createdAt * 1000, sent = false, event, queued)
        return writes.write(event.id, waiting, outbox == true) { send(event) }
            ?: PublishResult(event, accepted = false, queued = true, queued)
    }

    override suspend fun publish(
        template: EventTemplate,
        relays: List<String>?,
        outbox: Boolean?,
        timeoutMs: Long?,
    ): PublishResult = withContext(NonCancellable) { publish(signer.signEvent(template), relays, outbox, timeoutMs) }

    private fun send(event: NostrEvent): PublishResult {
        val refusal = refuse(event)
        if (refusal == null) emit(event.also(accepted::add))
        val status = if (refusal == null) PublishStatus.ACCEPTED else PublishStatus.REJECTED
        return PublishResult(event, refusal == null, false, listOf(RelayResult(FAKE_SERVER, status, refusal.orEmpty())))
    }

    override fun results(): Flow<ResultItem<PublishResult>> = writes.results()
}

private fun List<Filter>.match(event: NostrEvent) =
    any { it.admits(event) && event.content.contains(it.search.orEmpty(), ignoreCase = true) }
