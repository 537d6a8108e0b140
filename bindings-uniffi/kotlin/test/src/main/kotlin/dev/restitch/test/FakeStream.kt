package dev.restitch.test

import dev.restitch.RestitchException
import dev.restitch.Source
import dev.restitch.internal.Content
import dev.restitch.internal.NO_RECEIPT
import dev.restitch.internal.Receipt
import dev.restitch.internal.Repeated
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.flow

/** All that a test has fed in, and how far each name or flow has come with it. Filters look at an entry's [S]. */
internal class FakeStream<S> {
    /** Without a subject it is for everyone. */
    private inner class Entry(val content: Content, val subject: S?)

    private inner class Place {
        val seen = HashSet<Entry>()

        /** Whether each settled entry was used. */
        val settled = LinkedHashMap<Entry, Boolean>()
    }

    private inner class Collection(val place: Place, val matches: (S) -> Boolean) {
        val queue = Channel<Pair<Entry?, Content>>(Channel.UNLIMITED)

        fun offer(entry: Entry) {
            if (entry.subject?.let(matches) == false) return
            queue.trySend(entry to if (entry in place.seen) Repeated(entry.content) else entry.content)
        }
    }

    private val entries = ArrayList<Entry>()
    private val places = LinkedHashMap<Any, Place>()
    private val collections = ArrayList<Collection>()
    private var caughtUp: Content? = null
    private var nextFailure: RestitchException? = null
    private var isClosed = false

    val collectors: Int @Synchronized get() = collections.size
    val subjects: List<S> @Synchronized get() = entries.mapNotNull { it.subject }
    val acknowledged: List<S>
        @Synchronized get() = entries.filter { entry -> places.values.any { it.settled[entry] == true } }
            .mapNotNull { it.subject }

    @Synchronized fun add(content: Content, subject: S?) {
        val entry = Entry(content, subject).also(entries::add)
        collections.toList().forEach { it.offer(entry) }
    }

    @Synchronized fun addCaughtUp(content: Content) {
        caughtUp = content
        collections.toList().forEach { it.queue.trySend(null to content) }
    }

    @Synchronized fun fail(error: RestitchException) {
        if (collections.isEmpty()) nextFailure = error
        collections.toList().forEach { it.queue.close(error) }
    }

    @Synchronized fun forget(name: String) {
        places -= name
    }

    @Synchronized fun close() {
        isClosed = true
        collections.toList().forEach { it.queue.close() }
    }

    /** [key] is a name, or whatever else owns a position. */
    fun read(key: Any, replay: Boolean, matches: (S) -> Boolean): Flow<Pair<Content, Receipt>> = flow {
        val collection = open(key, replay, matches)
        try {
            for ((entry, content) in collection.queue) emit(content to receiptFor(entry, collection.place))
        } finally {
            synchronized(this@FakeStream) { collections -= collection }
        }
    }

    @Synchronized private fun receiptFor(entry: Entry?, place: Place): Receipt {
        place.seen += entry ?: return NO_RECEIPT
        return Receipt { wasUsed -> synchronized(this) { place.settled.putIfAbsent(entry, wasUsed) } }
    }

    @Synchronized private fun open(key: Any, replay: Boolean, matches: (S) -> Boolean): Collection {
        val collection = Collection(places.getOrPut(key, ::Place), matches).also(collections::add)
        val (queue, settled) = collection.queue to collection.place.settled
        if (isClosed) queue.close()
        for ((entry, wasUsed) in settled) {
            if (replay && wasUsed) queue.trySend(null to Repeated(entry.content, Source.JOURNAL))
        }
        entries.filter { it !in settled }.forEach(collection::offer)
        caughtUp?.let { queue.trySend(null to it) }
        nextFailure?.let(queue::close)
        nextFailure = null
        return collection
    }
}
