package dev.restitch.nostr

import dev.restitch.Ack
import dev.restitch.Client
import dev.restitch.Item
import dev.restitch.Outbox
import dev.restitch.RestitchException
import dev.restitch.Results
import dev.restitch.Subscription
import dev.restitch.ffi.NativeBefore
import dev.restitch.ffi.NativeCountOptions
import dev.restitch.ffi.NativeFilter
import dev.restitch.ffi.NativeProtocol
import dev.restitch.ffi.NativePublishOptions
import dev.restitch.ffi.NativeQueryOptions
import dev.restitch.ffi.NativeRequest
import dev.restitch.internal.Link
import dev.restitch.internal.json
import dev.restitch.internal.toNative
import dev.restitch.internal.typed
import dev.restitch.internal.wide
import java.util.concurrent.atomic.AtomicReference

/** A gap's range is in Unix seconds. */
typealias NostrItem = Item<NostrEvent, Long>

/** The relay that sent it first. */
val Item.Event<NostrEvent>.relay: String get() = server

/** A relay's URL as statuses, items and results spell it. Throws for text that is no relay's URL. */
fun normalizeUrl(url: String): String = typed { dev.restitch.ffi.normalizeUrl(url) }

class NostrSubscription internal constructor(link: Link, filters: List<Filter>, options: NostrSubscribeOptions) :
    Subscription<NostrEvent, Long, List<Filter>>(
        link,
        NostrEvent.serializer(),
        String::toLong,
        { NativeFilter.Nostr(it.map(Filter::toNative)) },
        filters,
        options.toNative(options.relays, options.routes?.toRoutes(), options.catchUp, options.keep),
    ) {
    /** Changes the filters, and the relays or the routes, in one step. */
    fun update(filters: List<Filter>, relays: List<String>? = null, routes: Map<String, Filter>? = null) {
        reader.link.call(NativeRequest.Reroute(reader.sub, filters.map(Filter::toNative), relays, routes?.toRoutes()))
    }

    /** Repairs this subscription before the others. */
    fun setForeground(foreground: Boolean = true) {
        reader.link.call(NativeRequest.SetForeground(reader.sub, foreground))
    }
}

class NostrClient private constructor(link: Link, private val signer: AtomicReference<Signer?>) : Client(link) {
    val outbox: Outbox<WaitingEvent, PublishResult> = Outbox(link, ::waitingEventOf, ::publishResultOf)

    fun subscribe(filters: List<Filter>, options: NostrSubscribeOptions.() -> Unit = {}): NostrSubscription =
        NostrSubscription(link, filters, NostrSubscribeOptions().apply(options))

    fun subscribe(filter: Filter, options: NostrSubscribeOptions.() -> Unit = {}): NostrSubscription =
        subscribe(listOf(filter), options)

    /** Reads one page of stored events from every relay. [before] is the `next` of the page before. */
    suspend fun query(
        filters: List<Filter>,
        before: String? = null,
        limit: Int? = null,
        relays: List<String>? = null,
        timeoutMs: Long? = null,
        routes: Map<String, Filter>? = null,
    ): QueryResult = readPage(filters, before?.let(NativeBefore::Next), limit, relays, timeoutMs, routes)

    /** Reads the page that ends just [before] a Unix time in seconds. */
    suspend fun query(
        filters: List<Filter>,
        before: Long,
        limit: Int? = null,
        relays: List<String>? = null,
        timeoutMs: Long? = null,
        routes: Map<String, Filter>? = null,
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

    /** Asks each relay how many events match, by NIP-45. */
    suspend fun count(filters: List<Filter>, relays: List<String>? = null, timeoutMs: Long? = null): CountResult {
        val options = NativeCountOptions(timeoutMs?.wide(), relays)
        return countResultOf(link.request(NativeRequest.Count(filters.map(Filter::toNative), options)))
    }

    /** With [outbox], the event is stored first and sent when a relay is connected, also after a restart. */
    suspend fun publish(
        event: NostrEvent,
        relays: List<String>? = null,
        outbox: Boolean? = null,
        timeoutMs: Long? = null,
    ): PublishResult = send(relays, outbox, timeoutMs) { NativeRequest.Publish(json.encodeToString(event), it) }

    /** Has the `signer` sign the event first. */
    suspend fun publish(
        template: EventTemplate,
        relays: List<String>? = null,
        outbox: Boolean? = null,
        timeoutMs: Long? = null,
    ): PublishResult = send(relays, outbox, timeoutMs) { NativeRequest.SignAndPublish(template.toNative(), it) }

    private suspend fun send(
        relays: List<String>?,
        outbox: Boolean?,
        timeoutMs: Long?,
        request: (NativePublishOptions) -> NativeRequest,
    ): PublishResult {
        val options = NativePublishOptions(relays, timeoutMs?.wide(), outbox == true)
        return publishResultOf(link.request(request(options)))
    }

    fun results(ack: Ack? = null): Results<PublishResult> = Results(link, ::publishResultOf, ack)

    /** Replaces the signer, as when the user signs in or out. */
    fun setSigner(signer: Signer?) {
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
        /** Returns at once, without waiting for the network. */
        fun connect(relays: List<String> = emptyList(), options: NostrOptions.() -> Unit = {}): NostrClient {
            val given = NostrOptions().apply(options)
            val signer = AtomicReference(given.signer)
            val link = Link(NativeProtocol.Nostr(given.toNative(relays)), given, nostrFunctions(given, signer))
            return NostrClient(link, signer)
        }
    }
}
