package dev.restitch

import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.StateFlow

/** The writes that were made with `outbox = true` and still wait. [W] describes one, and [R] is its result. */
interface Outbox<W, R> {
    /** Oldest first, with those of earlier runs. */
    suspend fun list(): List<W>

    /** The list now and after each change, until the client closes. A slow collector gets only the latest. */
    fun watch(): Flow<List<W>>

    /** [watch] as state for a screen. A failure of the store goes to `onError`. */
    fun state(scope: CoroutineScope): StateFlow<List<W>>

    /** Waits for the final result of a write that is in the outbox, or has just left it. */
    suspend fun result(id: String): R

    /** Drops one write. Returns whether it was still waiting. */
    suspend fun cancel(id: String): Boolean

    /** Drops them all, and erases damaged ones. A call that waits for one throws [ErrorCode.CANCELLED]. */
    suspend fun clear()
}
