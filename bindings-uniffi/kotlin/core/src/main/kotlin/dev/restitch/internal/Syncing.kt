package dev.restitch.internal

import dev.restitch.ItemFlow
import dev.restitch.Phase
import dev.restitch.SyncResult
import dev.restitch.ffi.NativeFault
import dev.restitch.ffi.NativeSyncWaiter
import dev.restitch.ffi.NativeSynced
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.cancelChildren
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.launch
import kotlinx.coroutines.withTimeoutOrNull
import kotlin.time.Duration
import kotlin.time.TimeSource

/** Keeps the flows open for as long as the core syncs. It acknowledges none of their items. */
internal suspend fun Link.sync(timeout: Duration, flows: List<ItemFlow<*>>, closes: Boolean): SyncResult {
    val started = TimeSource.Monotonic.markNow()
    fun timeLeft() = (timeout - started.elapsedNow()).coerceAtLeast(Duration.ZERO)
    return coroutineScope {
        val core = awaitCore()
        flows.forEach { launch { it.collect {} } }
        withTimeoutOrNull(timeLeft()) { flows.forEach { flow -> flow.status.first { it.phase > Phase.FAILED } } }
        val result = CompletableDeferred<SyncResult>()
        val waiter = object : NativeSyncWaiter {
            override fun done(synced: NativeSynced) {
                result.complete(SyncResult(synced.caughtUp, synced.unsent.toInt()))
            }

            override fun failed(fault: NativeFault) {
                result.completeExceptionally(causes.exceptionOf(fault))
            }
        }
        causes.typed { core.sync(timeLeft().millis(), closes, waiter) }
        try {
            result.await()
        } finally {
            if (closes) closeAfterSync()
            coroutineContext.cancelChildren()
        }
    }
}
