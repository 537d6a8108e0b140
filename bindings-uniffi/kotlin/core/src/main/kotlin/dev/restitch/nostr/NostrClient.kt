package dev.restitch.nostr

import dev.restitch.Ack
import dev.restitch.Client
import dev.restitch.Item
import dev.restitch.ItemFlow
import dev.restitch.Outbox
import dev.restitch.RestitchException
import dev.restitch.Results
import dev.restitch.Subscription
import dev.restitch.ffi.NativeBefore
import dev.restitch.ffi.NativeCountOptions
import dev.restitch.ffi.NativeProtocol
import dev.restitch.ffi.NativePublishOptions
import dev.restitch.ffi.NativeQueryOptions
import dev.restitch.ffi.NativeRequest
import dev.restitch.internal.Causes
import dev.restitch.internal.ClientOutbox
import dev.restitch.internal.ColdItems
import dev.restitch.internal.HostFunction
import dev.restitch.internal.Link
import dev.restitch.internal.ListBuilder
import dev.restitch.internal.Opening
import dev.restitch.internal.Wiring
import dev.restitch.internal.admits
import dev.restitch.internal.itemMaker
import dev.restitch.internal.json
import dev.restitch.internal.prepareForList
import dev.restitch.internal.typed
import dev.restitch.internal.wide
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.flow.StateFlow
import java.util.concurrent.atomic.AtomicReference

/** A gap's range is in Unix seconds. */
typealias NostrItem = Item<NostrEvent, Long>

/** The relay that sent it first. */
val Item.Event<NostrEvent>.relay: String get() = server

/** A relay's URL as statuses, items and results spell it. Throws for text that is no relay's URL. */
fun normalizeUrl(url: String): String = typed { dev.restitch.ffi.normalizeUrl(url) }

private fun nostrItems() = itemMaker(NostrEvent.serializer(), String::toLong)

class NostrSubscription internal constructor(link: Link, filters: List<Filter>, options: NostrSubscribeOptions) :
    Subscription<NostrEvent, Long, List<Filter>>(link, nostrItems(), { it.toNative() }, filters, options.toRecord()) {
    /** Changes the filters, and the relays or the routes, in one step. */
    fun update(filters: List<Filter>, relays: List<String>? = null, routes: Map<String, Filter>? = null) {
        val (spelled, routed) = filters.toNative() to routes?.toRoutes()
        reader.link.call(NativeRequest.Reroute(reader.sub, spelled.filters, relays, routed))
        val options = request.options
        val moves = relays != null || routes != null
        request =
            NativeRequest.Subscribe(spelled, if (moves) options.copy(relays = relays, routes = routed) else options)
    }

    /** Repairs this subscription before the others. */
    fun setForeground(foreground: Boolean = true) {
        reader.link.call(NativeRequest.SetForeground(reader.sub, foreground))
    }
}

class NostrClient private constructor(opening: Opening, private val signer: AtomicReference<Signer?>) :
    Client(opening),
    NostrApi {
    override val outbox: Outbox<WaitingEvent, PublishResult>
        get() = ClientOutbox(link, ::waitingEventOf, ::publishResultOf)

    override fun items(
        filters: List<Filter>,
        replay: Boolean,
        options: NostrSubscribeOptions.() -> Unit,
    ): ItemFlow<NostrItem> = items(filters, replay, NostrSubscribeOptions().apply(options))

    private fun items(filters: List<Filter>, replay: Boolean, options: NostrSubscribeOptions) =
        ColdItems(link, NativeRequest.Subscribe(filters.toNative(), options.toRecord()), replay, nostrItems())

    override fun list(
        filters: List<Filter>,
        scope: CoroutineScope,
        limit: Int,
        options: NostrSubscribeOptions.() -> Unit,
    ): StateFlow<NostrList> {
        val given = NostrSubscribeOptions().apply(options)
        val items = items(filters, given.prepareForList(), given)
        return ListBuilder<NostrEvent, Long>(limit, OLDEST_FIRST) { item -> filters.any { it.admits(item.event) } }
            .stateOf(items, scope, Dispatchers.Default)
    }

    /** Subscribes now, for a caller that will close the subscription or read it. A screen uses [items] or [list]. */
    fun subscribe(filters: List<Filter>, options: NostrSubscribeOptions.() -> Unit = {}): NostrSubscription =
        NostrSubscription(link, filters, NostrSubscribeOptions().apply(options))

    fun subscribe(filter: Filter, options: NostrSubscribeOptions.() -> Unit = {}): NostrSubscription =
        subscribe(listOf(filter), options)

    override suspend fun query(
        filters: List<Filter>,
        before: String?,
        limit: Int?,
        relays: List<String>?,
        timeoutMs: Long?,
        routes: Map<String, Filter>?,
    ): QueryResult = readPage(filters, before?.let(NativeBefore::Next), limit, relays, timeoutMs, routes)

    override suspend fun query(
        filters: List<Filter>,
        before: Long,
        limit: Int?,
        relays: List<String>?,
        timeoutMs: Long?,
        routes: Map<String, Filter>?,
    ): QueryResult = readPage(filters, NativeBefore.Time(before.wide()), limit, relays, timeoutMs, routes)

    private suspend fun readPage(
        filters: List<Filter>,
        before: NativeBefore?,
        limit: Int?,
        relays: List<String>?,
        timeoutMs: Long?,
        routes: Map<String, Filter>?,
    ): QueryResult {
        val options = NativeQueryOptions(before, limit?.wide(), timeoutMs?.wide(), relays, routes?.toRoutes())
        return queryResultOf(link.request(NativeRequest.Query(filters.map(Filter::toNative), options)))
    }

    override suspend fun count(filters: List<Filter>, relays: List<String>?, timeoutMs: Long?): CountResult {
        val options = NativeCountOptions(timeoutMs?.wide(), relays)
        return countResultOf(link.request(NativeRequest.Count(filters.map(Filter::toNative), options)))
    }

    override suspend fun publish(
        event: NostrEvent,
        relays: List<String>?,
        outbox: Boolean?,
        timeoutMs: Long?,
    ): PublishResult = send(relays, outbox, timeoutMs) { NativeRequest.Publish(json.encodeToString(event), it) }

    override suspend fun publish(
        template: EventTemplate,
        relays: List<String>?,
        outbox: Boolean?,
        timeoutMs: Long?,
    ): PublishResult = send(relays, outbox, timeoutMs) { NativeRequest.SignAndPublish(template.toNative(), it) }

    private suspend fun send(
        relays: List<String>?,
        outbox: Boolean?,
        timeoutMs: Long?,
        request: (NativePublishOptions) -> NativeRequest,
    ): PublishResult {
        val options = NativePublishOptions(relays, timeoutMs?.wide(), outbox == true)
        return publishResultOf(link.write(request(options), ::refusalOf))
    }

    override fun results(): Results<PublishResult> = results(ack = null)

    fun results(ack: Ack?): Results<PublishResult> = Results(
        link,
        ::publishResultOf,
        acksOnNext =
        ack != null && ack != Ack.MANUAL,
    )

    /** Replaces the signer, as when the user signs in or out. */
    fun setSigner(signer: Signer?): Unit = link.whenOpen {
        // The core may ask for a signature before it answers.
        val previous = this.signer.getAndSet(signer)
        try {
            link.call(NativeRequest.SetSigner(signer != null))
        } catch (error: RestitchException) {
            this.signer.set(previous)
            throw error
        }
    }

    fun addRelay(url: String) {
        link.call(NativeRequest.AddRelay(url))
    }

    fun removeRelay(url: String) {
        link.call(NativeRequest.RemoveRelay(url))
    }

    companion object {
        /** Returns at once. If an option is wrong, the status is `FAILED` and every call throws why. */
        fun connect(relays: List<String> = emptyList(), options: (NostrOptions.() -> Unit)? = null): NostrClient {
            val given = NostrOptions()
            options?.invoke(given)
            val wiring = NostrWiring(ArrayList(relays), given)
            return NostrClient(Opening(given, wiring), wiring.signer)
        }
    }
}

private class NostrWiring(private val relays: List<String>, private val options: NostrOptions) : Wiring {
    val signer = AtomicReference(options.signer)

    override fun protocol(causes: Causes): NativeProtocol = NativeProtocol.Nostr(options.toNative(relays))

    override fun functions(): HostFunction = nostrFunctions(options, signer)
}
