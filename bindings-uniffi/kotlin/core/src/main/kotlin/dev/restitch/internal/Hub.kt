package dev.restitch.internal

import dev.restitch.Source
import dev.restitch.ffi.NativeBody
import kotlinx.coroutines.channels.Channel
import java.util.PriorityQueue

private const val MOST_RECENT_BYTES = 8 shl 20

/**
 * One collection of a shared subscription. Its queue needs no bound, since the core's buffer has one.
 *
 * @param owner the flow, which is not given again what it has acknowledged.
 */
internal class Member(val owner: Any, val wantsHistory: Boolean) {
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

    @Volatile var hasEnded = false
        private set

    /** False if the hub has ended. */
    @Synchronized fun add(member: Member): Boolean {
        if (hasEnded) return false
        members += member
        for (entry in recent) {
            if (member.wantsHistory) {
                if (entry.wasUsed == true) member.give(Repeated(entry.offer, Source.JOURNAL), NO_RECEIPT)
            } else if (entry.offer.source != Source.JOURNAL && member.owner !in entry.settledBy) {
                member.give(Repeated(entry.offer), NO_RECEIPT)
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
            if (members.isEmpty()) hasEnded = true
            unsettled.toList().filter { it.release(member) } to members.isEmpty()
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
            recentBytes -= nextToGo.remove().also(recent::remove).offer.size
        }
    }

    private inner class Entry(val offer: Offer) {
        private val owing = ArrayList<Member>(1)

        /** A gap has none, and outlasts the events. */
        val date = if (isDated) offer.cursor.toLongOrNull() ?: Long.MAX_VALUE else 0
        val settledBy = ArrayList<Any>(1)

        /** Null until a member has settled it. */
        var wasUsed: Boolean? = null

        fun offerTo(member: Member, content: Content) {
            owing += member
            member.give(content) { if (settle(member, it)) tellCore() }
        }

        private fun settle(member: Member, isUsed: Boolean): Boolean = synchronized(this@Hub) {
            if (this !in unsettled || (member.owner in settledBy && member !in owing)) return false
            settledBy += member.owner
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
