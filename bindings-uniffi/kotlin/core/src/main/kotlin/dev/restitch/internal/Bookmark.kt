package dev.restitch.internal

import dev.restitch.ffi.NativeBody
import kotlinx.coroutines.Job
import kotlinx.coroutines.currentCoroutineContext

private const val MOST_KEPT = 1024
private const val MOST_KEPT_BYTES = 8 shl 20
private const val MOST_IDS = 8192

/**
 * Where a flow without a name stands: at the first item that the app has not acknowledged, since an
 * operator may only have buffered it. It keeps the first such items, and the servers send the rest again.
 *
 * @param dropsRepeats whether the protocol repeats events after a checkpoint, and their ids tell them apart.
 */
internal class Bookmark(private val dropsRepeats: Boolean) {
    private val kept = ArrayDeque<Kept>()
    private var keptBytes = 0L
    private var lastKept: Offer? = null
    private val ids = LinkedHashSet<String>()

    /** Present while items pass that there was no room for. */
    private var overflow: Overflow? = null

    /** Where the next subscription starts. */
    val checkpoint: String? get() = synchronized(this) { lastKept }?.checkpoint

    /** Gives what earlier collections left unacknowledged, and then the reader's items. */
    suspend fun emitAll(reader: Reader, isManual: Boolean, outlet: Outlet) {
        reader.collector = currentCoroutineContext()[Job]
        for (earlier in restart()) outlet.give(Repeated(earlier.offer), earlier)
        while (true) {
            val offer = reader.follow() ?: outlet.meanwhile(reader::next) ?: break
            val mark = mark(offer)
            if (mark == null) {
                if (isManual) offer.settle(wasUsed = true)
            } else {
                outlet.give(offer, if (isManual) both(mark, offer) else mark)
            }
        }
    }

    private fun both(first: Receipt, second: Receipt) = Receipt {
        first.settle(it)
        second.settle(it)
    }

    @Synchronized private fun restart(): List<Kept> = kept.filter { !it.isSettled }.also { overflow = null }

    /** Null for an event that an earlier collection has had. */
    @Synchronized private fun mark(offer: Offer): Receipt? {
        val id = if (dropsRepeats && offer.body == null) offer.id else null
        if (offer.redelivered && id in ids) return null
        val needsAck = offer.body !is NativeBody.CaughtUp
        if (kept.isEmpty() && overflow?.unsettled == 0L) overflow = null
        if (overflow == null && (kept.size >= MOST_KEPT || keptBytes >= MOST_KEPT_BYTES)) overflow = Overflow()
        overflow?.let { return if (needsAck) it.add() else NO_RECEIPT }

        lastKept = offer
        if (id != null && ids.add(id) && ids.size > MOST_IDS) ids.remove(ids.first())
        if (!needsAck) return NO_RECEIPT
        keptBytes += offer.size
        return Kept(offer).also(kept::addLast)
    }

    private inner class Kept(val offer: Offer) : Receipt {
        var isSettled = false

        override fun settle(wasUsed: Boolean) = synchronized(this@Bookmark) {
            isSettled = true
            while (kept.firstOrNull()?.isSettled == true) keptBytes -= kept.removeFirst().offer.size
        }
    }

    private inner class Overflow {
        var unsettled = 0L

        fun add(): Receipt {
            unsettled++
            var isSettled = false
            return Receipt {
                synchronized(this@Bookmark) {
                    if (!isSettled) unsettled--
                    isSettled = true
                }
            }
        }
    }
}
