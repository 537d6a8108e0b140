// What tells an app why no events arrive: a subscription's status, and the log.

package dev.restitch

import java.time.Instant

/** How far a subscription has come, from worst to best. */
enum class Phase {
    CLOSED,
    FAILED,
    PAUSED,

    /** It is taking its name and reading its position. */
    OPENING,
    CONNECTING,

    /** There is a connection, and the server has not taken the subscription yet. */
    SUBSCRIBING,
    CATCHING_UP,
    LIVE,
}

/** What must happen before a subscription can go on. */
enum class WaitingFor {
    /** Another consumer must let go of its name. */
    LOCK,
    STORE,
    DIAL,

    /** The signer or `credentials` must answer, or the server accept the login. */
    AUTH,

    /** The server must allow another request. */
    SLOT,
    ANSWER,
    RETRY,

    /** The app must read or acknowledge items. */
    CONSUMER,
}

/** The first three fields are those of the subscription's best server. */
data class SubscriptionStatus(
    val phase: Phase,
    val waitingFor: WaitingFor? = null,
    val lastError: RestitchException? = null,
    val servers: List<SubscriptionServerStatus> = emptyList(),
)

data class SubscriptionServerStatus(
    val url: String,
    val phase: Phase,
    val waitingFor: WaitingFor? = null,
    val lastError: RestitchException? = null,
)

/** Later releases may add types. */
enum class LogType { DIAL, OPEN, CLOSE, REQUEST, PAGE, GAP, COMMIT }

/** One thing that the client has done. It holds no token and no event's content. */
data class LogEntry(
    val type: LogType,
    val at: Instant,
    val server: String? = null,
    /** For a gap: the subscription's name. */
    val subscription: String? = null,
    /** For a request: its kind, such as `REQ` or a call's name. */
    val request: String? = null,
    /** For a request or a page: its id on the wire. */
    val id: String? = null,
    /** For a dial, the failures before it. For a page, its events. For a commit, its records. */
    val count: Long? = null,
    val gap: LoggedGap? = null,
    /** For a close or a commit that was a failure. */
    val error: RestitchException? = null,
)

/** An [Item.Gap], with its bounds as text. */
data class LoggedGap(
    val from: String?,
    val to: String?,
    val reason: GapReason,
    val suspected: Boolean,
    val server: String,
    val topic: String?,
)
