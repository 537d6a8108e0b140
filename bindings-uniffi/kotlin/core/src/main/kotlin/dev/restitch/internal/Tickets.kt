package dev.restitch.internal

import dev.restitch.ffi.NativeBody
import java.util.TreeSet
import java.util.concurrent.ConcurrentHashMap

private const val MOST_OPEN = 10_000
private const val MOST_OPEN_BYTES = 16 shl 20

/** A conflating operator lets only one or two of a round through, so a longer one would be wasted. */
private const val MOST_IN_ROUND = 64

/** A `filter` drops an item every time, and looks like any other operator from here. */
private const val MOST_TRIES = 3

/** Collections whose last `handle` has left. Nothing that they emit reaches the next one before it starts. */
private val deserted = ConcurrentHashMap.newKeySet<Tickets>()

/** One call of `handle`. */
internal class Taker {
    private val sources = HashSet<Tickets>()

    @Volatile var hasLeft = false
        private set

    init {
        deserted.forEach(Tickets::expectTaker)
    }

    fun meet(tickets: Tickets) {
        if (tickets in sources) return
        sources.removeAll(Tickets::isClosed)
        sources += tickets
        tickets.addTaker()
    }

    fun leave() {
        hasLeft = true
        sources.forEach(Tickets::removeTaker)
    }
}

/**
 * Tells which of one collection's unsettled items an operator has dropped. Operators keep the order of
 * what they let through, so those are the items that were emitted before one that reaches `handle`.
 */
internal class Tickets(private val repeatSoon: () -> Unit, private val repeatNow: () -> Unit) {
    /** All that are unsettled, oldest first. One that no handler is running is also in one of the next three. */
    private val open = LinkedHashSet<Ticket>()
    private val underway = LinkedHashSet<Ticket>()
    private val dropped = TreeSet<Ticket>(compareBy { it.number })
    private val givenUp = LinkedHashSet<Ticket>()
    private var openBytes = 0L
    private var clock = 0L
    private var takers = 0
    private var expectsTaker = false

    /** Those that there was no room for, and how many of them have not reached a handler. */
    private var missed: Missed? = null
    private var missedCount = 0L
    private var owesGap = false

    @Volatile var isClosed = false
        private set

    inner class Ticket(val content: Content, val receipt: Receipt) {
        val number = ++clock
        val size = (content as? Offer)?.size ?: 0
        val isCaughtUp = content.body is NativeBody.CaughtUp
        val takenBy = ArrayList<Taker>(1)
        var emittedAt = number
        var tries = 0
        var running = 0
        var isMissed = false
    }

    /** One emission of an item. */
    inner class Pass(private val ticket: Ticket) :
        Content by ticket.content,
        Receipt {
        private val emittedAt = ticket.emittedAt
        private val isRepeat = emittedAt != ticket.number

        /** It may change on the way, since `stateIn` gives one emission to each `handle` in turn. */
        @Volatile override var redelivered = ticket.content.redelivered || ticket.takenBy.isNotEmpty()
            private set

        /** False if [taker] has had the item. `combine` repeats one, and so does a round whose item was only late. */
        fun begin(taker: Taker): Boolean = synchronized(this@Tickets) {
            taker.meet(this@Tickets)
            dropBefore(emittedAt, counts = !isRepeat)
            if (ticket in open && missedCount > 0) owesGap = true
            if (owesGap || dropped.isNotEmpty()) repeatSoon()
            if (taker in ticket.takenBy) return false
            withdraw(ticket)
            if (ticket.takenBy.any(Taker::hasLeft)) redelivered = true
            ticket.takenBy += taker
            ticket.running++
            if (isRepeat && dropped.isNotEmpty()) repeatNow()
            true
        }

        fun end() = synchronized(this@Tickets) {
            if (--ticket.running == 0 && ticket in open) {
                dropped += ticket
                repeatSoon()
            }
        }

        override fun settle(wasUsed: Boolean) {
            synchronized(this@Tickets) { forget(ticket) }
            ticket.receipt.settle(wasUsed)
        }
    }

    @Synchronized fun issue(content: Content, receipt: Receipt): Pass {
        val ticket = Ticket(content, receipt)
        underway += track(ticket)
        return Pass(ticket)
    }

    /** The next round, oldest first. */
    @Synchronized fun takeDropped(): List<Ticket> {
        if (takers == 0) {
            if (!expectsTaker) return emptyList()
            dropBefore(Long.MAX_VALUE, counts = false)
            expectsTaker = false
        }
        val gap = missed?.takeIf { owesGap }?.toGap(suspected = true)
        if (gap != null) {
            missed = null
            missedCount = 0
            owesGap = false
            dropped += track(Ticket(gap, NO_RECEIPT))
        }
        if (dropped.size > MOST_IN_ROUND) repeatSoon()
        return dropped.take(MOST_IN_ROUND)
    }

    /** Null if it has been settled or begun since its round was chosen. */
    @Synchronized fun reissue(ticket: Ticket): Pass? {
        if (!dropped.remove(ticket)) return null
        ticket.emittedAt = ++clock
        underway += ticket
        return Pass(ticket)
    }

    @Synchronized fun addTaker() {
        takers++
        deserted -= this
        retryGivenUp()
    }

    @Synchronized fun removeTaker() {
        if (--takers > 0 || isClosed) return
        deserted += this
        // The next one may have started while this one was unwinding.
        expectTaker()
    }

    @Synchronized fun expectTaker() {
        expectsTaker = true
        retryGivenUp()
        repeatSoon()
    }

    @Synchronized fun close() {
        isClosed = true
        deserted -= this
        // An item that the app keeps must not keep all the others.
        listOf(open, underway, dropped, givenUp).forEach { it.clear() }
    }

    private fun retryGivenUp() {
        givenUp.forEach { it.tries = 0 }
        if (dropped.addAll(givenUp) || dropped.isNotEmpty()) repeatSoon()
        givenUp.clear()
    }

    /** It counts against an item only if a new one has overtaken it. A repeat that gets through is progress. */
    private fun dropBefore(time: Long, counts: Boolean) {
        while (true) {
            val ticket = underway.firstOrNull()?.takeIf { it.emittedAt < time } ?: break
            underway -= ticket
            when {
                // It holds nothing to lose, and many apps filter it out. But a repeat must not displace it.
                counts && ticket.isCaughtUp -> forget(ticket)

                counts && ++ticket.tries > MOST_TRIES -> givenUp += ticket

                else -> dropped += ticket
            }
        }
    }

    private fun track(ticket: Ticket): Ticket {
        open += ticket
        openBytes += ticket.size
        while (open.size > MOST_OPEN || (openBytes > MOST_OPEN_BYTES && open.size > 1)) {
            val oldest = open.first()
            val isOwed = oldest.running == 0 && oldest !in givenUp && !oldest.isCaughtUp
            forget(oldest)
            if (isOwed) {
                oldest.isMissed = true
                missed = missed.and(oldest.content)
                missedCount++
            }
        }
        return ticket
    }

    private fun withdraw(ticket: Ticket) {
        if (!underway.remove(ticket) && !dropped.remove(ticket)) givenUp -= ticket
        if (ticket.isMissed && missedCount > 0 && --missedCount == 0L) missed = null
        ticket.isMissed = false
    }

    private fun forget(ticket: Ticket) {
        if (open.remove(ticket)) openBytes -= ticket.size
        withdraw(ticket)
    }
}
