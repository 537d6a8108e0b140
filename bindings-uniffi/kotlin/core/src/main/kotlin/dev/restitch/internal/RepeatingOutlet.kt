package dev.restitch.internal

import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.async
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.FlowCollector
import kotlinx.coroutines.launch
import kotlinx.coroutines.selects.select

/** Time for a new `handle` to subscribe, and for an item that was only overtaken to arrive. */
private const val GRACE_MS = 250L

/** Runs [read] with an outlet that emits again what an operator drops on the way to `handle`. */
internal suspend fun <I> FlowCollector<I>.repeatingDropped(maker: ItemMaker<I>, read: suspend (Outlet) -> Unit) =
    coroutineScope {
        val (soon, now) = List(2) { Channel<Unit>(Channel.CONFLATED) }
        val tickets = Tickets(repeatSoon = { soon.trySend(Unit) }, repeatNow = { now.trySend(Unit) })
        val timer = launch {
            for (request in soon) {
                delay(GRACE_MS)
                now.send(Unit)
            }
        }
        try {
            read(RepeatingOutlet(tickets, now, PlainOutlet(maker, this@repeatingDropped)))
        } finally {
            timer.cancel()
            tickets.close()
        }
    }

private class RepeatingOutlet(private val tickets: Tickets, private val due: Channel<Unit>, private val plain: Outlet) :
    Outlet {
    override suspend fun give(content: Content, receipt: Receipt) {
        if (due.tryReceive().isSuccess) repeat()
        tickets.issue(content, receipt).let { plain.give(it, it) }
    }

    override suspend fun <T> meanwhile(wait: suspend () -> T): T = coroutineScope {
        // As a result, so that a failure does not cancel a handler that is running.
        val next = async(start = CoroutineStart.UNDISPATCHED) { runCatching { wait() } }
        while (!next.isCompleted) {
            val isDue = select {
                next.onJoin { false }
                due.onReceive { true }
            }
            if (isDue) repeat()
        }
        next.await().getOrThrow()
    }

    private suspend fun repeat() {
        for (ticket in tickets.takeDropped()) tickets.reissue(ticket)?.let { plain.give(it, it) }
    }
}
