package dev.restitch.internal

import dev.restitch.Source
import dev.restitch.ffi.NativeBody
import kotlinx.coroutines.channels.Channel
import java.util.Collections
import java.util.PriorityQueue
import java.util.WeakHashMap
import java.util.concurrent.atomic.AtomicReference

private const val MOST_RECENT_BYTES = 8 shl 20

/**
 * A flow, as its hubs know it from one collection to the next. It is not given again what it has acknowledged.
 *
 * @param takesGaps false for a history, which is a window anyway, and for results, which have no gaps.
 */
internal class Seat(val takesGaps: Boolean) {
    /** What other readers have settled while it was away, and no hub has any more. */
    val missed = AtomicReference<Missed?>()

    fun miss(content: Content) {
        missed.updateAndGet { it.and(content) }
    }
}

/** One collection of a shared subscription. Its queue needs no bound, since the core's buffer has one. */
internal class Member(val owner: Seat, val wantsHistory: Boolean, val waitsForName: Boolean = false) {
    val queue = Channel<Pair<Content, Receipt>>(Channel.UNLIMITED)
}

/**
 * Gives each item of one subscription to every member. The core hears of an item once some member has
 * settled it and none that is present still owes it.
 *
 * @param mostRecent how many settled items it keeps for a member that comes late.
 * @param keepsHistory whether those stand in for the journal, and so have no limit in bytes.
 * @param isDated whether a cursor is a date. Nostr reads the newest first, so those must not be the first to go.
 */
internal class Hub(private val mostRecent: Int, private val keepsHistory: Boolean, private val isDated: Boolean) {
    private val members = ArrayList<Member>()
    private val unsettled = LinkedHashSet<Entry>()
    private val recent = LinkedHashSet<Entry>()
    private val nextToGo = PriorityQueue<Entry>(compareBy({ it.date }, { it.offer.token }))
    private var recentBytes = 0L
    private var caughtUp: Offer? = null
    private val seats = Collections.newSetFromMap(WeakHashMap<Seat, Boolean>())

    /** All that it has let go of, for a seat that is new. */
    private var letGo: Missed? = null

    /** What each member was given of [recent] and has not settled. */
    private val lent = HashMap<Member, LinkedHashSet<Entry>>()

    @Volatile var hasEnded = false
        private set

    /** False if the hub has ended. */
    @Synchronized fun add(member: Member): Boolean {
        if (hasEnded) return false
        members += member
        val seat = member.owner
        if (seat.takesGaps && seats.add(seat)) seat.missed.compareAndSet(null, letGo)
        seat.missed.get()?.let { gap ->
            member.give(gap.toGap(suspected = false)) { seat.missed.compareAndSet(gap, null) }
        }
        for (entry in recent) {
            if (member.wantsHistory) {
                if (entry.wasUsed == true) member.give(Repeated(entry.offer, Source.JOURNAL), NO_RECEIPT)
            } else if (entry.offer.source != Source.JOURNAL && member.owner !in entry.settledBy) {
                entry.lendTo(member)
            }
        }
        unsettled.filter { member.owner !in it.settledBy }.forEach { it.offerTo(member, Repeated(it.offer)) }
        caughtUp?.let { member.give(it, NO_RECEIPT) }
        return true
    }

    /** Returns whether it was the last, which ends the hub. */
    fun remove(member: Member): Boolean {
        val (finished, wasLast) = synchronized(this) {
            members -= member
            lent.remove(member)?.filter { it !in recent }?.forEach { it.tellSeatsWithout() }
            val finished = unsettled.toList().filter { it.release(member) }
            if (members.isEmpty()) {
                hasEnded = true
                recent.forEach { it.tellSeatsWithout() }
            }
            finished to members.isEmpty()
        }
        finished.forEach(Entry::tellCore)
        return wasLast
    }

    fun distribute(offer: Offer) {
        val isCaughtUp = offer.body is NativeBody.CaughtUp
        val isHistory = offer.source == Source.JOURNAL
        synchronized(this) {
            if (isCaughtUp) {
                caughtUp = offer
                members.forEach { it.give(offer, NO_RECEIPT) }
            } else if (isHistory) {
                keep(Entry(offer).apply { wasUsed = true })
                members.filter(Member::wantsHistory).forEach { it.give(offer, NO_RECEIPT) }
            } else {
                val entry = Entry(offer).also(unsettled::add)
                members.forEach { entry.offerTo(it, offer) }
            }
        }
        if (isCaughtUp || isHistory) offer.settle(wasUsed = true)
    }

    @Synchronized fun end(failure: Throwable?) {
        hasEnded = true
        members.forEach { it.queue.close(failure) }
    }

    private fun Member.give(content: Content, receipt: Receipt) {
        queue.trySend(content to receipt)
    }

    private fun keep(entry: Entry) {
        recent += entry
        nextToGo += entry
        recentBytes += entry.offer.size
        while (recent.size > mostRecent || (!keepsHistory && recentBytes > MOST_RECENT_BYTES)) {
            val oldest = nextToGo.remove().also(recent::remove)
            recentBytes -= oldest.offer.size
            if (oldest.offer.source != Source.JOURNAL) letGo = letGo.and(oldest.offer)
            oldest.tellSeatsWithout()
        }
    }

    private inner class Entry(val offer: Offer) {
        private val owing = ArrayList<Member>(1)

        /** A gap has none, and outlasts the events. */
        val date = if (isDated) offer.cursor.toLongOrNull() ?: Long.MAX_VALUE else 0
        val settledBy = ArrayList<Seat>(1)

        /** Null until a member has settled it. */
        var wasUsed: Boolean? = null

        fun offerTo(member: Member, content: Content) {
            owing += member
            member.give(content) { if (settle(member, it)) tellCore() }
        }

        fun lendTo(member: Member) {
            lent.getOrPut(member, ::LinkedHashSet) += this
            member.give(Repeated(offer)) {
                synchronized(this@Hub) {
                    lent[member]?.remove(this)
                    if (member.owner !in settledBy) settledBy += member.owner
                }
            }
        }

        /** It is no longer kept, so it is a gap to each seat that has neither settled it nor has it queued. */
        fun tellSeatsWithout() {
            if (offer.source == Source.JOURNAL) return
            for (seat in seats) {
                if (seat !in settledBy && lent.none { it.key.owner === seat && this in it.value }) seat.miss(offer)
            }
        }

        private fun settle(member: Member, isUsed: Boolean): Boolean = synchronized(this@Hub) {
            if (member.owner in settledBy && member !in owing) return false
            settledBy += member.owner
            if (this !in unsettled) return false
            wasUsed = isUsed || wasUsed == true
            release(member)
        }

        /** Returns whether that has finished it. */
        fun release(member: Member): Boolean {
            owing -= member
            return (owing.isEmpty() && wasUsed != null && unsettled.remove(this)).also { if (it) keep(this) }
        }

        fun tellCore() = offer.settle(wasUsed == true)
    }
}
