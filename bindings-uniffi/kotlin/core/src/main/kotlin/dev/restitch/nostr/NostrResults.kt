package dev.restitch.nostr

import kotlinx.serialization.SerialName
import kotlinx.serialization.Serializable

@Serializable
data class PublishResult(
    val event: NostrEvent,
    /** At least one relay has it. */
    val accepted: Boolean,
    /** It waits in the outbox, and its final result will come through `client.results()`. */
    val queued: Boolean,
    val relays: List<RelayResult>,
)

@Serializable
data class RelayResult(val relay: String, val status: PublishStatus, val message: String)

@Serializable
enum class PublishStatus {
    @SerialName("accepted")
    ACCEPTED,

    @SerialName("rejected")
    REJECTED,

    @SerialName("unanswered")
    UNANSWERED,

    @SerialName("unreachable")
    UNREACHABLE,

    @SerialName("queued")
    QUEUED,
}

@Serializable
data class QueryResult(
    /** Newest first. */
    val events: List<NostrEvent>,
    /** Null when there is nothing older. */
    val next: String? = null,
    /** Every relay answered in full. If not, ask for the same page again later. */
    val complete: Boolean,
    /** The relays that did not answer to the end. */
    val unreachable: List<String> = emptyList(),
    /** The relays that had each event, by its id. */
    val seenOn: Map<String, List<String>> = emptyMap(),
)

@Serializable
data class CountResult(
    /** The largest of the relays' counts. Null if none has counted. */
    val count: Long?,
    val relays: List<RelayCount>,
)

@Serializable
data class RelayCount(
    val relay: String,
    val status: CountStatus,
    val count: Long?,
    /** The relay says that the count is an estimate. */
    val approximate: Boolean,
    val message: String,
)

@Serializable
enum class CountStatus {
    @SerialName("counted")
    COUNTED,

    /** The relay lacks NIP-45. */
    @SerialName("unsupported")
    UNSUPPORTED,

    @SerialName("refused")
    REFUSED,

    @SerialName("unanswered")
    UNANSWERED,

    @SerialName("unreachable")
    UNREACHABLE,
}

/** An event in the outbox. */
@Serializable
data class WaitingEvent(
    val id: String,
    /** Unix milliseconds. */
    val queuedAt: Long,
    /** A relay may have it already. */
    val sent: Boolean,
    val event: NostrEvent,
    val relays: List<RelayResult>,
)
