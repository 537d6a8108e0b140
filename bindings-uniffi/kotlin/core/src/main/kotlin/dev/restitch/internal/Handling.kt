// Tells a call that it is made by a consumer that it would have to wait for.

package dev.restitch.internal

import kotlinx.coroutines.Deferred
import kotlinx.coroutines.Job
import kotlinx.coroutines.currentCoroutineContext
import kotlin.coroutines.AbstractCoroutineContextElement
import kotlin.coroutines.CoroutineContext

/** A handler may run another subscription, whose handlers are then inside both. */
private class Handling(val readers: List<Reader>) : AbstractCoroutineContextElement(Handling) {
    companion object : CoroutineContext.Key<Handling>
}

private suspend fun handledReaders(): List<Reader> = currentCoroutineContext()[Handling]?.readers.orEmpty()

/** Marks the coroutines of a subscription's handlers. */
internal suspend fun handlingOf(reader: Reader): CoroutineContext = Handling(handledReaders() + reader)

/** A close waits for running handlers, so one of those must not wait for the close. */
internal suspend fun Deferred<*>.awaitUnlessHandling(isDrained: (Reader) -> Boolean) {
    if (handledReaders().none(isDrained)) await()
}

internal suspend fun isConsuming(reader: Reader): Boolean =
    reader in handledReaders() || reader.collector?.let { it === currentCoroutineContext()[Job] } == true
