package dev.restitch.internal

import dev.restitch.ErrorChoice
import dev.restitch.ItemBase
import dev.restitch.ffi.NativeOutcome
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Job
import kotlinx.coroutines.cancelChildren
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.isActive
import kotlinx.coroutines.job
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import kotlinx.coroutines.yield

/** Starts a handler for each item that the core releases, until the subscription ends. */
internal class Handlers<I : ItemBase>(
    val concurrency: Int,
    private val key: ((I) -> String?)?,
    private val onError: suspend (Throwable, I) -> ErrorChoice,
    private val handler: suspend (I) -> Unit,
) {
    suspend fun run(reader: Reader, itemOf: (Offer) -> I) = withContext(handlingOf(reader)) {
        val parent = coroutineContext.job
        reader.onInterrupt = { parent.cancelChildren() }
        if (key != null) reader.onTaken = { offers -> setKeys(reader, offers.map { it.itemOnce(itemOf) }, key) }
        while (true) {
            val offer = reader.next() ?: break
            ensureActive()
            // Undispatched, so that even a handler that is cancelled at once settles its item.
            launch(start = CoroutineStart.UNDISPATCHED) { handle(offer, itemOf, parent) }
        }
    }

    /** The key and the handler share one item, so that its event is decoded once. */
    @Suppress("UNCHECKED_CAST")
    private fun Offer.itemOnce(itemOf: (Offer) -> I): I = item as I? ?: itemOf(this).also { item = it }

    private fun setKeys(reader: Reader, items: List<I>, key: (I) -> String?) {
        val keys = LinkedHashMap<Long, String>()
        for (item in items) {
            item.offer.keyFailure = runCatching { key(item)?.let { keys[item.offer.token] = it } }.exceptionOrNull()
        }
        reader.setKeys(keys)
    }

    private suspend fun handle(offer: Offer, itemOf: (Offer) -> I, parent: Job) {
        val item = offer.itemOnce(itemOf)
        try {
            offer.keyFailure?.let { throw it }
            // Lets a handler that blocks do so beside the others.
            if (concurrency > 1) yield()
            handler(item)
            offer.reader.ack(offer)
        } catch (thrown: Throwable) {
            if (parent.isActive) fail(item, thrown)
        }
        offer.reader.wake()
    }

    private suspend fun fail(item: I, thrown: Throwable) {
        val wasInterrupted = !currentCoroutineContext().isActive
        val choice = runCatching { if (wasInterrupted) ErrorChoice.REPLAY else onError(thrown, item) }
        val cause = choice.exceptionOrNull() ?: thrown
        val message = cause.describe()
        val outcome = when (choice.getOrDefault(ErrorChoice.STOP)) {
            ErrorChoice.RETRY -> NativeOutcome.Retry(message)
            ErrorChoice.SKIP -> NativeOutcome.Discard
            ErrorChoice.REPLAY -> NativeOutcome.Replay(message)
            ErrorChoice.STOP -> NativeOutcome.Stop(message)
        }
        if (!wasInterrupted && outcome != NativeOutcome.Discard) item.offer.reader.lastThrown = cause
        item.offer.reader.settle(item.offer, outcome)
    }
}
