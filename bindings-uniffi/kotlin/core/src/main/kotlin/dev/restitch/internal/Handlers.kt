package dev.restitch.internal

import dev.restitch.ErrorChoice
import dev.restitch.ItemBase
import dev.restitch.ffi.NativeOutcome
import dev.restitch.ffi.NativeRequest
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
    private val concurrency: Int,
    private val maxAttempts: Int?,
    private val key: ((I) -> String?)?,
    private val onError: suspend (Throwable, I) -> ErrorChoice,
    private val maker: ItemMaker<I>,
    private val handler: suspend (I) -> Unit,
) {
    fun requestFor(sub: UInt): NativeRequest = NativeRequest.Run(sub, concurrency.wide(), maxAttempts?.wide())

    suspend fun run(reader: Reader): Unit = withContext(handlingOf(reader)) {
        val parent = coroutineContext.job
        reader.onInterrupt = { parent.cancelChildren() }
        if (key != null) reader.onTaken = { offers -> setKeys(reader, offers, key) }
        while (true) {
            val offer = reader.next() ?: break
            ensureActive()
            // Undispatched, so that even a handler that is cancelled at once settles its item.
            val row = launch(start = CoroutineStart.UNDISPATCHED) { handleRow(offer, parent) }
            // To ask the core for an item now would only end the row.
            if (concurrency == 1) row.join()
        }
    }

    @Suppress("UNCHECKED_CAST")
    private fun itemOf(offer: Offer): I = offer.item as I? ?: maker.make(offer, offer).also { offer.item = it }

    private fun setKeys(reader: Reader, offers: List<Offer>, key: (I) -> String?) {
        val keys = LinkedHashMap<Long, String>()
        for (offer in offers) {
            offer.keyFailure = runCatching { key(itemOf(offer))?.let { keys[offer.token] = it } }.exceptionOrNull()
        }
        reader.setKeys(keys)
    }

    /** Handles [first], and then the items that the core has allowed to follow it. */
    private suspend fun handleRow(first: Offer, parent: Job) {
        val (reader, job) = first.reader to currentCoroutineContext().job
        var offer = first
        try {
            while (true) {
                offer.keyFailure?.let { throw it }
                // Lets a handler that blocks do so beside the others.
                if (concurrency > 1) yield()
                handler(itemOf(offer))
                offer = (if (job.isActive) reader.follow() else null) ?: break
            }
            reader.ack(offer)
        } catch (thrown: Throwable) {
            if (parent.isActive) fail(offer, thrown)
        }
        if (concurrency > 1) reader.wake()
    }

    private suspend fun fail(offer: Offer, thrown: Throwable) {
        val wasInterrupted = !currentCoroutineContext().isActive
        val choice = runCatching { if (wasInterrupted) ErrorChoice.REPLAY else onError(thrown, itemOf(offer)) }
        val cause = choice.exceptionOrNull() ?: thrown
        val message = if (wasInterrupted) cause.describe() else offer.reader.link.causes.note(cause)
        val outcome = when (choice.getOrDefault(ErrorChoice.STOP)) {
            ErrorChoice.RETRY -> NativeOutcome.Retry(message)
            ErrorChoice.SKIP -> NativeOutcome.Discard
            ErrorChoice.REPLAY -> NativeOutcome.Replay(message)
            ErrorChoice.STOP -> NativeOutcome.Stop(message)
        }
        offer.reader.settle(offer, outcome)
    }
}
