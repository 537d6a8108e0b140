// The options that every protocol shares. Null means the default, which docs/options.md gives.

package dev.restitch

import kotlinx.coroutines.flow.Flow
import kotlinx.serialization.SerialName
import kotlinx.serialization.Serializable
import kotlinx.serialization.json.JsonElement
import okhttp3.OkHttpClient
import java.time.Instant
import kotlin.time.Duration

/** Set in the block of `connect`. */
abstract class ConnectOptions internal constructor() {
    var retry: RetryOptions? = null
    var watchdog: WatchdogOptions? = null
    var buffer: BufferOptions? = null
    var dialTimeoutMs: Long? = null
    var maxFrameBytes: Int? = null

    /** The most ids that dedupe keeps for one subscription. */
    var maxRememberedIds: Int? = null
    var commitIntervalMs: Long? = null

    /** Journal every named subscription, and the results of writes. */
    var journal: Boolean? = null

    /** How many settled items a journal keeps for `replay()`. */
    var journalKeep: Int? = null

    /** Detach from a [transport]'s socket on reset and close, and never close it. */
    var leaveOpen: Boolean = false

    /** Where named subscriptions and the outbox live. It stays the app's to close. */
    var store: Store? = null

    /** Asked before each dial. Throw a [RestitchException] with [ErrorCode.REFUSED] to stop for good. */
    var credentials: (suspend (CredentialsRequest) -> Credentials)? = null

    /** Lends its proxy, TLS and interceptors to sockets, event streams and HTTP requests. It is never shut down. */
    var httpClient: OkHttpClient? = null

    /** Supplies each WebSocket, in place of OkHttp. */
    var transport: Transport? = null

    /** Each goes to [Client.signal] until the close. On Android, pass `deviceSignals(context)`. */
    var signals: Flow<DeviceSignal>? = null

    /**
     * Hears, in order and on a background thread, the problems that the client carries on from.
     * Without it, each cause goes once to the `java.util.logging` logger `restitch`.
     */
    var onError: ((RestitchException) -> Unit)? = null

    /** Hears dials, requests, pages, gaps and commits, in order and on a background thread. */
    var log: ((LogEntry) -> Unit)? = null

    /** What follows [DeviceSignal.BACKGROUND]. The default is to pause after 5 s. */
    var background: BackgroundPolicy? = null

    /** The most writes that may wait for their results. */
    var maxWaitingWrites: Int? = null
}

@Serializable
data class RetryOptions(
    val initialDelayMs: Long? = null,
    val multiplier: Double? = null,
    val maxDelayMs: Long? = null,
    /** How far a delay may stray, as a fraction. */
    val jitter: Double? = null,
    /** How many attempts in a row may fail before the server is given up. */
    val maxAttempts: Int? = null,
    /** The window over which clients return after close code 1012 or 1001. */
    val restartSpreadMs: Long? = null,
    /** How long a connection must last to reset the backoff. */
    val stableAfterMs: Long? = null,
    /** Makes every random choice repeatable. For tests: clients with one seed retry in step. */
    val seed: Long? = null,
)

@Serializable
data class WatchdogOptions(
    val probeAfterMs: Long? = null,
    val probeTimeoutMs: Long? = null,
    /** The limit on silence where there is no probe to send. */
    val silenceMs: Long? = null,
)

@Serializable
data class BufferOptions(
    val maxItems: Int? = null,
    val maxBytes: Int? = null,
    /** Whether a full buffer may pause a socket that can, instead of closing it. */
    val pauseReads: Boolean? = null,
)

@Serializable
data class CloseInfo(
    /** 1006 when there was no close frame. */
    val code: Int = 1006,
    val reason: String = "",
    /** The HTTP status of a refused upgrade, where the socket shows it. */
    val status: Int? = null,
)

@Serializable
data class CredentialsRequest(val server: String, val attempt: Int, val lastClose: CloseInfo? = null)

/** Not a data class, so that a log line cannot print a token. */
class Credentials(
    /** Dialled in place of the configured URL. It never appears in status or errors. */
    val url: String? = null,
    val headers: Map<String, String>? = null,
    val protocols: List<String>? = null,
    /** For a custom protocol's templates. */
    val values: Map<String, JsonElement>? = null,
    /** `credentials` is asked again shortly before. */
    val expiresAt: Instant? = null,
)

/** Set in the block of `subscribe`. */
open class SubscribeOptions internal constructor() {
    /** Resume from the store under this name. One client at a time can hold it. */
    var name: String? = null
    var start: Start? = null

    /** Required to collect a named `subscribe`. `items`, `list` and `run` need none. */
    var ack: Ack? = null

    /** After a longer outage, skip what is older and report a gap. */
    var maxCatchUp: Duration? = null

    /** Store each item until it is acknowledged. Needs a [name]. */
    var journal: Boolean? = null
}

/** Where a subscription begins. */
@Serializable
@JvmInline
value class Start private constructor(internal val text: String) {
    companion object {
        val RESUME: Start = Start("resume")
        val FRESH: Start = Start("fresh")

        /** After the item that had this `checkpoint`. */
        fun checkpoint(checkpoint: String): Start = Start(checkpoint)
    }
}

/** When a collected item counts as used. */
@Serializable
enum class Ack {
    /** At `item.ack()`. Right with `buffer`, `flowOn` and other operators that read ahead. */
    @SerialName("manual")
    MANUAL,

    /** When the collector returns from it. */
    @Deprecated("An operator that buffers returns before the item is handled. Use MANUAL with handle { }, or run.")
    @SerialName("onNext")
    ON_NEXT,
}

/** What is read after an outage. */
@Serializable
enum class CatchUp {
    /** Nothing; a gap marks the outage. Not for Nostr. */
    @SerialName("none")
    NONE,

    @SerialName("cursor")
    CURSOR,

    /** The current value of each topic or replaceable event. */
    @SerialName("refreshLatest")
    REFRESH_LATEST,

    /** A fresh snapshot and the changes after it, with a gap if any were missed. Only for a custom protocol. */
    @SerialName("snapshot")
    SNAPSHOT,
}

/** What a slow app is given. */
@Serializable
enum class Keep {
    @SerialName("all")
    ALL,

    /** Only the newest version of each value. */
    @SerialName("latest")
    LATEST,
}

/** What to do when a handler throws. */
enum class ErrorChoice { RETRY, SKIP, REPLAY, STOP }
