package dev.restitch.jetstream

import dev.restitch.Client
import dev.restitch.ConnectOptions
import dev.restitch.Item
import dev.restitch.SubscribeOptions
import dev.restitch.Subscription
import dev.restitch.ffi.NativeFilter
import dev.restitch.ffi.NativeJetstreamOptions
import dev.restitch.ffi.NativeProtocol
import dev.restitch.ffi.NativeWire
import dev.restitch.internal.Link
import dev.restitch.internal.toNative
import dev.restitch.internal.twin
import dev.restitch.internal.wide
import kotlinx.serialization.KSerializer
import kotlinx.serialization.SerialName
import kotlinx.serialization.Serializable
import kotlinx.serialization.json.JsonObject

@Serializable
class JetstreamOptions internal constructor() : ConnectOptions() {
    /** For URLs without a path. */
    var wire: Wire? = null

    /** How far to rewind on another instance, whose clock and order differ. */
    var failoverRewindMs: Long? = null

    /** How long the servers keep events. Only used to suspect a gap before any event has arrived. */
    var retentionMs: Long? = null
}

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
class JetstreamClient private constructor(link: Link) : Client(link) {
    fun subscribe(
        filter: JetstreamFilter = JetstreamFilter(),
        options: SubscribeOptions.() -> Unit = {},
    ): JetstreamSubscription<JsonObject> = subscribe(filter, JsonObject.serializer(), options)

    /** Decodes each commit's record with [record]. */
    fun <R> subscribe(
        filter: JetstreamFilter,
        record: KSerializer<R>,
        options: SubscribeOptions.() -> Unit = {},
    ): JetstreamSubscription<R> = Subscription(
        link,
        JetstreamEvent.serializer(record),
        String::toLong,
        { NativeFilter.Jetstream(it.collections, it.dids, it.kinds?.map(JetstreamKind::text), it.cursor?.wide()) },
        filter,
        SubscribeOptions().apply(options).toNative(),
    )

    companion object {
        /** [urls] are instances of one stream, tried in turn. Returns at once, without waiting for the network. */
        fun connect(urls: List<String>, options: JetstreamOptions.() -> Unit = {}): JetstreamClient {
            val given = JetstreamOptions().apply(options)
            val own = with(given) {
                NativeJetstreamOptions(urls, wire?.twin<NativeWire>(), failoverRewindMs?.wide(), retentionMs?.wide())
            }
            return JetstreamClient(Link(NativeProtocol.Jetstream(own), given))
        }
    }
}
