package dev.restitch.nostr

import dev.restitch.CatchUp
import dev.restitch.ConnectOptions
import dev.restitch.Keep
import dev.restitch.SubscribeOptions
import kotlinx.serialization.SerialName
import kotlinx.serialization.Serializable
import kotlinx.serialization.Transient
import kotlin.time.Duration

class NostrOptions internal constructor() : ConnectOptions() {
    /** Check every event's id and signature. */
    var verify: Boolean? = null

    var signer: Signer? = null

    /** When the [signer] answers a relay's AUTH challenge, which tells that relay who the user is. */
    var auth: AuthPolicy? = null
        set(policy) {
            field = policy
            authOfRelay = null
        }

    internal var authOfRelay: (suspend (String) -> AuthPolicy)? = null
    var resume: ResumeOptions? = null
    var repair: RepairOptions? = null

    /** The time between checks for events that a healthy connection dropped. */
    var audit: Duration? = null
    var limits: RelayLimits? = null

    /** In place of one policy for all, chooses one for each relay's URL. */
    fun auth(choose: suspend (relay: String) -> AuthPolicy) {
        authOfRelay = choose
    }
}

@Serializable
enum class AuthPolicy {
    /** Once the relay refuses or would hide something for want of it. */
    @SerialName("onDemand")
    ON_DEMAND,

    /** As soon as the relay sends a challenge. */
    @SerialName("eager")
    EAGER,

    @SerialName("never")
    NEVER,
}

@Serializable
data class ResumeOptions(
    /** How far before the start of an outage a missed event may be dated. */
    val horizonSeconds: Long? = null,
    val backdating: Backdating? = null,
)

@Serializable
enum class Backdating {
    @SerialName("cover")
    COVER,

    /** Cheaper, and misses events that are dated back during an outage. */
    @SerialName("ignore")
    IGNORE,
}

@Serializable
data class RepairOptions(
    val source: RepairSource? = null,
    val pageSize: Int? = null,
    /** For each REQ's EOSE, and each page. */
    val timeoutMs: Long? = null,
    /** Use NIP-77 where a relay has it. */
    val reconcile: Boolean? = null,
    /** Reads one page: the newest matches, by `createdAt` descending and then id ascending. */
    @Transient val page: (suspend (PageRequest) -> List<NostrEvent>)? = null,
)

@Serializable
enum class RepairSource {
    @SerialName("req")
    REQ,

    @SerialName("buzz")
    BUZZ,
}

/** With [beforeId]: the events older than the filter's `until`, and those at `until` with a greater id. */
data class PageRequest(val relay: String, val filter: Filter, val beforeId: String?)

/** What each relay allows. */
@Serializable
data class RelayLimits(
    val maxSubscriptions: Int? = null,
    val maxFilters: Int? = null,
    val maxFrames: Int? = null,
    val frameWindowMs: Long? = null,
    /** Fetch each relay's NIP-11 document. Beside a `transport`, only `true` does. */
    val fetch: Boolean? = null,
)

class NostrSubscribeOptions internal constructor() : SubscribeOptions() {
    /** In place of the client's relays. Others are dialled for as long as they are needed. */
    var relays: List<String>? = null

    /** The same, each with a filter that narrows what it is asked for. */
    var routes: Map<String, Filter>? = null
    var catchUp: CatchUp? = null

    /** [Keep.LATEST] spares a slow app the outdated versions of replaceable events. */
    var keep: Keep? = null
}
