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
)
