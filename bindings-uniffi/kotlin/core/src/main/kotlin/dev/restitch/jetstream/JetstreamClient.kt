package dev.restitch.jetstream

import dev.restitch.Client
import dev.restitch.ConnectOptions
import dev.restitch.EventList
import dev.restitch.Item
import dev.restitch.ItemFlow
import dev.restitch.SubscribeOptions
import dev.restitch.Subscription
import dev.restitch.ffi.NativeFilter
import dev.restitch.ffi.NativeJetstreamOptions
import dev.restitch.ffi.NativeProtocol
import dev.restitch.ffi.NativeRequest
import dev.restitch.ffi.NativeWire
import dev.restitch.ffi.NativeZstd
import dev.restitch.internal.Causes
import dev.restitch.internal.ColdItems
import dev.restitch.internal.ListBuilder
import dev.restitch.internal.Opening
import dev.restitch.internal.Wiring
import dev.restitch.internal.admits
import dev.restitch.internal.itemMaker
import dev.restitch.internal.prepareForList
import dev.restitch.internal.toNative
import dev.restitch.internal.twin
import dev.restitch.internal.wide
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.flow.StateFlow
import kotlinx.serialization.KSerializer
import kotlinx.serialization.SerialName
import kotlinx.serialization.Serializable
import kotlinx.serialization.json.JsonObject

class JetstreamOptions internal constructor() : ConnectOptions() {
    /** For URLs without a path. */
    var wire: Wire? = null

    /** How far to rewind on another instance, whose clock and order differ. */
    var failoverRewindMs: Long? = null

    /** How long the servers keep events. Only used to suspect a gap before any event has arrived. */
    var retentionMs: Long? = null

    /** Asks for compressed frames. */
    var compression: Zstd? = null
}

/** Jetstream's compression. The v1 wire needs the server's [dictionary], and a v2 server is asked for its own. */
class Zstd(val dictionary: ByteArray? = null)

@Serializable
enum class Wire {
    @SerialName("legacy")
    LEGACY,

    @SerialName("v1")
    V1,

    @SerialName("v2")
    V2,
}

/** Leave a list out to match everything. An empty list matches nothing. */
@Serializable
data class JetstreamFilter(
    /** NSIDs, or prefixes that end in a star. They restrict commits only. */
    val collections: List<String>? = null,
    val dids: List<String>? = null,
    val kinds: List<JetstreamKind>? = null,
    /** Where a first run starts, in Unix microseconds. The default is now. */
    val cursor: Long? = null,
)

/** A gap's range is in Unix microseconds. */
typealias JetstreamItem<R> = Item<JetstreamEvent<R>, Long>

typealias JetstreamSubscription<R> = Subscription<JetstreamEvent<R>, Long, JetstreamFilter>

/** Each subscription has a socket of its own. */
class JetstreamClient private constructor(opening: Opening) :
    Client(opening),
    JetstreamApi {
    override fun <R> items(
        filter: JetstreamFilter,
        record: KSerializer<R>,
        replay: Boolean,
        options: SubscribeOptions.() -> Unit,
    ): ItemFlow<JetstreamItem<R>> = items(filter, record, replay, SubscribeOptions().apply(options))

    private fun <R> items(filter: JetstreamFilter, record: KSerializer<R>, replay: Boolean, options: SubscribeOptions) =
        ColdItems(link, NativeRequest.Subscribe(spell(filter), options.toNative()), replay, jetstreamItems(record))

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
            .stateOf(items, scope, Dispatchers.Default)
    }

    /** Subscribes now, for a caller that will close the subscription or read it. A screen uses [items] or [list]. */
    fun subscribe(
        filter: JetstreamFilter = JetstreamFilter(),
        options: SubscribeOptions.() -> Unit = {},
    ): JetstreamSubscription<JsonObject> = subscribe(filter, JsonObject.serializer(), options)

    /** Decodes each commit's record with [record]. */
    fun <R> subscribe(
        filter: JetstreamFilter,
        record: KSerializer<R>,
        options: SubscribeOptions.() -> Unit = {},
    ): JetstreamSubscription<R> =
        Subscription(link, jetstreamItems(record), ::spell, filter, SubscribeOptions().apply(options).toNative())

    companion object {
        /**
         * Returns at once. If an option is wrong, the status is `FAILED` and every call throws why.
         *
         * @param urls instances of one stream, which are tried in turn.
         */
        fun connect(urls: List<String>, options: (JetstreamOptions.() -> Unit)? = null): JetstreamClient {
            val given = JetstreamOptions()
            options?.invoke(given)
            return JetstreamClient(Opening(given, JetstreamWiring(ArrayList(urls), given)))
        }
    }
}

private class JetstreamWiring(private val urls: List<String>, private val options: JetstreamOptions) : Wiring {
    override fun protocol(causes: Causes): NativeProtocol = with(options) {
        val own = NativeJetstreamOptions(
            urls,
            wire?.twin<NativeWire>(),
            failoverRewindMs?.wide(),
            retentionMs?.wide(),
            compression?.let { NativeZstd(it.dictionary) },
        )
        NativeProtocol.Jetstream(own)
    }
}

private fun <R> jetstreamItems(record: KSerializer<R>) = itemMaker(JetstreamEvent.serializer(record), String::toLong)

private fun spell(filter: JetstreamFilter): NativeFilter =
    with(filter) { NativeFilter.Jetstream(collections, dids, kinds?.map(JetstreamKind::text), cursor?.wide()) }
