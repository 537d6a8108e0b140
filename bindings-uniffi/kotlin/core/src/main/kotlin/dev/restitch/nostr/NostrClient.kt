package dev.restitch.nostr

import dev.restitch.Ack
import dev.restitch.Client
import dev.restitch.ErrorCode
import dev.restitch.Item
import dev.restitch.Outbox
import dev.restitch.RestitchException
import dev.restitch.Results
import dev.restitch.Subscription
import dev.restitch.ffi.NativeProtocol
import dev.restitch.internal.Fetcher
import dev.restitch.internal.HostFunction
import dev.restitch.internal.Link
import dev.restitch.internal.hostFunction
import dev.restitch.internal.json
import dev.restitch.internal.putFieldsOf
import dev.restitch.internal.putOptions
import dev.restitch.internal.putValue
import kotlinx.serialization.json.JsonArray
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.JsonPrimitive
import kotlinx.serialization.json.encodeToJsonElement
import kotlinx.serialization.json.jsonObject
import kotlinx.serialization.json.jsonPrimitive
import kotlinx.serialization.json.put
import kotlinx.serialization.json.putJsonObject
import java.util.concurrent.atomic.AtomicReference

private fun spell(filters: List<Filter>): JsonElement = JsonArray(filters.map(Filter::toJson))

/** A gap's range is in Unix seconds. */
typealias NostrItem = Item<NostrEvent, Long>

/** The relay that sent it first. */
val Item.Event<NostrEvent>.relay: String get() = server

class NostrSubscription internal constructor(link: Link, filters: List<Filter>, options: NostrSubscribeOptions) :
    Subscription<NostrEvent, Long, List<Filter>>(
        link,
        NostrEvent.serializer(),
        String::toLong,
        { "filters" to spell(it) },
        filters,
        json.encodeToJsonElement(options),
    ) {
    /** Repairs this subscription before the others. */
    fun setForeground(foreground: Boolean = true) {
        reader.call("setForeground") { put("foreground", foreground) }
    }
}

class NostrClient private constructor(link: Link, private val signer: AtomicReference<Signer?>) : Client(link) {
    val outbox: Outbox = Outbox(link)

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
    ): QueryResult = readPage(filters, JsonPrimitive(before), limit, relays, timeoutMs)

    /** Reads the page that ends just [before] a Unix time in seconds. */
    suspend fun query(
        filters: List<Filter>,
        before: Long,
        limit: Int? = null,
        relays: List<String>? = null,
        timeoutMs: Long? = null,
    ): QueryResult = readPage(filters, JsonPrimitive(before), limit, relays, timeoutMs)

    private suspend fun readPage(
        filters: List<Filter>,
        before: JsonElement,
        limit: Int?,
        relays: List<String>?,
        timeoutMs: Long?,
    ): QueryResult = json.decodeFromString(
        link.request("query") {
            put("filters", spell(filters))
            putOptions {
                put("before", before)
                put("limit", limit)
                putValue("relays", relays)
                put("timeoutMs", timeoutMs)
            }
        },
    )

    /** With [outbox], the event is stored first and sent when a relay is connected, also after a restart. */
    suspend fun publish(
        event: NostrEvent,
        relays: List<String>? = null,
        outbox: Boolean? = null,
        timeoutMs: Long? = null,
    ): PublishResult = send(json.encodeToJsonElement(event), relays, outbox, timeoutMs)

    /** Has the `signer` sign the event first. */
    suspend fun publish(
        template: EventTemplate,
        relays: List<String>? = null,
        outbox: Boolean? = null,
        timeoutMs: Long? = null,
    ): PublishResult = send(json.encodeToJsonElement(template), relays, outbox, timeoutMs)

    private suspend fun send(
        event: JsonElement,
        relays: List<String>?,
        outbox: Boolean?,
        timeoutMs: Long?,
    ): PublishResult = json.decodeFromString(
        link.request("publish") {
            put("event", event)
            putOptions {
                putValue("relays", relays)
                put("outbox", outbox)
                put("timeoutMs", timeoutMs)
            }
        },
    )

    fun results(ack: Ack? = null): Results<PublishResult> = Results(link, PublishResult.serializer(), ack)

    /** Replaces the signer, as when the user signs in or out. */
    fun setSigner(signer: Signer?) {
        // The core may ask for a signature before it answers.
        val previous = this.signer.getAndSet(signer)
        try {
            link.call("setSigner") { put("signer", signer != null) }
        } catch (error: RestitchException) {
            this.signer.set(previous)
            throw error
        }
    }

    fun addRelay(url: String) {
        link.call("addRelay") { put("url", url) }
    }

    fun removeRelay(url: String) {
        link.call("removeRelay") { put("url", url) }
    }

    companion object {
        /** Returns at once, without waiting for the network. */
        fun connect(relays: List<String>, options: NostrOptions.() -> Unit = {}): NostrClient {
            val given = NostrOptions().apply(options)
            val page = given.repair?.page
            val signer = AtomicReference(given.signer)
            val functions = buildMap<String, HostFunction> {
                put("fetch", Fetcher(given.httpClient)::fetch)
                put("sign", hostFunction { template: EventTemplate -> required(signer.get()).signEvent(template) })
                given.authOfRelay?.let { put("auth", hostFunction { asked: JsonObject -> it(relayOf(asked)) }) }
                page?.let { put("page", hostFunction { request: JsonObject -> page(pageRequestOf(request)) }) }
            }
            val link = Link(NativeProtocol.NOSTR, given, functions) {
                putFieldsOf(json.encodeToJsonElement(given))
                putValue("relays", relays)
                put("signer", given.signer != null)
                if (given.authOfRelay != null) put("auth", true)
                putJsonObject("repair") {
                    given.repair?.let { putFieldsOf(json.encodeToJsonElement(it)) }
                    put("page", page != null)
                }
            }
            return NostrClient(link, signer)
        }

        private fun required(signer: Signer?): Signer =
            signer ?: throw RestitchException(ErrorCode.AUTH_REQUIRED, "the signer has been removed")

        private fun relayOf(request: JsonObject): String = request.getValue("relay").jsonPrimitive.content

        private fun pageRequestOf(request: JsonObject): PageRequest {
            val filter = request.getValue("filter").jsonObject
            return PageRequest(relayOf(request), filterOf(filter), filter["before_id"]?.jsonPrimitive?.content)
        }
    }
}
