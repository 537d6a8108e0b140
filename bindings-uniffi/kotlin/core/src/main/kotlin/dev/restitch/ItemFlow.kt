package dev.restitch

import dev.restitch.internal.Taker
import dev.restitch.internal.Tickets
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.StateFlow

/**
 * A cold flow that subscribes when it is collected, and holds no subscription or name otherwise.
 *
 * Each collection starts at the first item that has not been acknowledged, so no operator can lose one
 * by buffering it. Flows with one name share a subscription, and each of them gets every item.
 */
interface ItemFlow<out I : ItemBase> : Flow<I> {
    /** [Phase.CLOSED] while nobody collects. A failure stays until the next collection. */
    val status: StateFlow<SubscriptionStatus>
}

/**
 * Collects, and acknowledges each item when [handler] has returned from it. Put it after any operators.
 * An item that one of them drops is emitted again, and so may come after later ones.
 */
suspend fun <I : ItemBase> Flow<I>.handle(handler: suspend (I) -> Unit) {
    val taker = Taker()
    try {
        collect { item ->
            val pass = item.receipt as? Tickets.Pass
            if (pass?.begin(taker) == false) return@collect
            try {
                handler(item)
                item.ack()
            } finally {
                pass?.end()
            }
        }
    } finally {
        taker.leave()
    }
}

/** A subscription as the state of a screen. [E] is an event, and [C] a gap's bound. */
data class EventList<out E, out C>(
    /** Oldest first: by `createdAt` on Nostr, and otherwise as they came. */
    val events: List<E> = emptyList(),
    val gaps: List<Item.Gap<C>> = emptyList(),
    /** The list has all that a connected server has. */
    val isCaughtUp: Boolean = false,
    /** Why the subscription has failed, or an event could not be decoded. */
    val error: RestitchException? = null,
    val status: SubscriptionStatus = SubscriptionStatus(Phase.CLOSED),
)

/** As many events as a journal keeps by default. */
const val DEFAULT_LIST_SIZE: Int = 1000
