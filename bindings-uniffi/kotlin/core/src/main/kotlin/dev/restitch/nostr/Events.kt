package dev.restitch.nostr

import dev.restitch.internal.json
import kotlinx.serialization.SerialName
import kotlinx.serialization.Serializable
import kotlinx.serialization.Transient
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.decodeFromJsonElement
import kotlinx.serialization.json.encodeToJsonElement
import kotlinx.serialization.json.jsonObject

@Serializable
data class NostrEvent(
    val id: String,
    val pubkey: String,
    /** Unix seconds. */
    @SerialName("created_at") val createdAt: Long,
    val kind: Int,
    val tags: List<List<String>>,
    val content: String,
    val sig: String,
)

/** An event before it is signed. */
@Serializable
data class EventTemplate(
    val kind: Int,
    val content: String = "",
    val tags: List<List<String>> = emptyList(),
    @SerialName("created_at") val createdAt: Long = System.currentTimeMillis() / 1000,
)

/** Answers AUTH, and signs what `publish` is given unsigned. */
fun interface Signer {
    suspend fun signEvent(template: EventTemplate): NostrEvent
}

/** A NIP-01 filter. An empty list matches nothing. */
@Serializable
data class Filter(
    val ids: List<String>? = null,
    val authors: List<String>? = null,
    val kinds: List<Int>? = null,
    /** By tag name, without the `#`: `mapOf("p" to listOf(pubkey))`. */
    @Transient val tags: Map<String, List<String>> = emptyMap(),
    val since: Long? = null,
    val until: Long? = null,
    /** Bounds the first load only. */
    val limit: Int? = null,
    val search: String? = null,
) {
    /** As relays spell it. */
    fun toJson(): JsonObject {
        val spelledTags = tags.entries.associate { (name, values) -> "#$name" to json.encodeToJsonElement(values) }
        return JsonObject(json.encodeToJsonElement(this).jsonObject + spelledTags)
    }
}

internal fun filterOf(fields: JsonObject): Filter {
    val tags = fields.filterKeys { it.startsWith("#") }.entries
        .associate { (name, values) -> name.drop(1) to json.decodeFromJsonElement<List<String>>(values) }
    return json.decodeFromJsonElement<Filter>(fields).copy(tags = tags)
}
