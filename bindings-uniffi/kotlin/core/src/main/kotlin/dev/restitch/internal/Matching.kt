// Whether an event belongs to a filter. A journal also has the events of its name's earlier filters.

package dev.restitch.internal

import dev.restitch.jetstream.JetstreamEvent
import dev.restitch.jetstream.JetstreamFilter
import dev.restitch.nostr.Filter
import dev.restitch.nostr.NostrEvent

/** It leaves `search` out, which only a relay can judge. */
internal fun Filter.admits(event: NostrEvent): Boolean {
    fun List<String>?.has(hex: String) = this?.any { it.equals(hex, ignoreCase = true) } != false
    fun hasTag(name: String, values: List<String>) = event.tags.any { it.size > 1 && it[0] == name && it[1] in values }
    return ids.has(event.id) && authors.has(event.pubkey) && kinds?.contains(event.kind) != false &&
        event.createdAt in (since ?: 0)..(until ?: Long.MAX_VALUE) &&
        tags.all { (name, values) -> hasTag(name, values) }
}

internal fun JetstreamFilter.admits(event: JetstreamEvent<*>): Boolean {
    val collection = event.commit?.collection
    fun fits(wanted: String) = collection == null || collection == wanted ||
        (wanted.endsWith("*") && collection.startsWith(wanted.dropLast(1)))
    return dids.allows { it == event.did } && kinds.allows { it == event.kind } && collections.allows(::fits)
}

internal fun List<String>?.admits(topic: String) = topic.isEmpty() || allows { it == topic }

private fun <T> List<T>?.allows(fits: (T) -> Boolean) = isNullOrEmpty() || any(fits)
