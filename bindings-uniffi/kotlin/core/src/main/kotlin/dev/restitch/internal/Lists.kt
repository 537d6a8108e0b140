package dev.restitch.internal

import dev.restitch.ErrorCode
import dev.restitch.EventList
import dev.restitch.Item
import dev.restitch.ItemFlow
import dev.restitch.Phase
import dev.restitch.RestitchException
import dev.restitch.Source
import dev.restitch.SubscribeOptions
import dev.restitch.WaitingFor
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.ExperimentalCoroutinesApi
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.SharingCommand
import kotlinx.coroutines.flow.SharingStarted
import kotlinx.coroutines.flow.StateFlow
import kotlinx.coroutines.flow.catch
import kotlinx.coroutines.flow.combine
import kotlinx.coroutines.flow.conflate
import kotlinx.coroutines.flow.distinctUntilChanged
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.flowOn
import kotlinx.coroutines.flow.mapLatest
import kotlinx.coroutines.flow.stateIn
import kotlinx.coroutines.withTimeoutOrNull
import kotlin.coroutines.CoroutineContext

private const val MOST_GAPS = 100

/** Long enough to outlast a rotation. */
private const val LINGER_MS = 5000L

internal fun <T> Flow<T>.whileWatched(scope: CoroutineScope, initial: T): StateFlow<T> =
    stateIn(scope, SharingStarted.WhileSubscribed(LINGER_MS), initial)

/** As `WhileSubscribed`, but it lingers only until [isInTheWay] returns. */
@OptIn(ExperimentalCoroutinesApi::class)
private fun lingering(isInTheWay: suspend () -> Unit) = SharingStarted { collectors ->
    collectors.mapLatest { count ->
        if (count == 0) withTimeoutOrNull(LINGER_MS) { isInTheWay() }
        if (count == 0) SharingCommand.STOP else SharingCommand.START
    }.distinctUntilChanged()
}

/** A list with a name keeps its events in the journal. Returns whether it has one to replay. */
internal fun SubscribeOptions.prepareForList(): Boolean = (name != null).also { if (it) journal = true }

/** Folds items into a list. It acknowledges each as it takes it in, and outlives a collection. */
internal class ListBuilder<E, C>(
    private val limit: Int,
    private val order: Comparator<in E>?,
    private val belongs: (Item.Event<E>) -> Boolean = { true },
) {
    private class Row<E>(val identity: String?, val event: E)

    private val rows = ArrayDeque<Row<E>>()
    private val identities = HashSet<String>()
    private val gaps = LinkedHashMap<Any?, Item.Gap<C>>()
    private var isInHistory = false
    private var list = EventList<E, C>()

    init {
        if (limit < 1) throw RestitchException(ErrorCode.INVALID_ARGUMENT, "limit must be at least 1", "limit")
    }

    /** [worker] is where events are decoded and sorted. */
    fun stateOf(items: ItemFlow<Item<E, C>>, scope: CoroutineScope, worker: CoroutineContext) = flow {
        isInHistory = false
        emit(change { copy(isCaughtUp = false, error = null) })
        ((items as? ColdItems<Item<E, C>>)?.forList() ?: items).collect { emit(add(it)) }
    }.catch { thrown ->
        emit(change { copy(error = thrown as? RestitchException ?: throw thrown) })
    }.conflate().flowOn(worker).combine(items.status) { list, status ->
        val error = list.error ?: status.lastError.takeIf { status.waitingFor == WaitingFor.LOCK }
        list.copy(isCaughtUp = list.isCaughtUp && status.phase == Phase.LIVE, error = error, status = status)
    }.stateIn(scope, lingering { (items as? ColdItems<*>)?.awaitRival() ?: awaitCancellation() }, list)

    private fun change(edit: EventList<E, C>.() -> EventList<E, C>) = list.edit().also { list = it }

    private fun add(item: Item<E, C>): EventList<E, C> {
        val isHistory = item.content.source == Source.JOURNAL
        // The history brings these again, and nothing would tell them from new ones.
        if (isHistory && !isInHistory) rows.removeAll { it.identity == null }
        isInHistory = isHistory
        return when (item) {
            is Item.CaughtUp -> change { copy(isCaughtUp = true) }
            is Item.Gap -> addGap(item)
            is Item.Event -> addEvent(item)
        }
    }

    private fun addGap(gap: Item.Gap<C>): EventList<E, C> {
        gaps[gap.content.body] = gap
        if (gaps.size > MOST_GAPS) gaps.remove(gaps.keys.first())
        gap.ack()
        return change { copy(gaps = this@ListBuilder.gaps.values.toList()) }
    }

    private fun addEvent(item: Item.Event<E>): EventList<E, C> {
        val event = try {
            item.event
        } catch (error: RestitchException) {
            item.discard()
            return change { copy(error = error) }
        }
        if (!belongs(item)) return list.also { item.ack() }
        // An id alone may come again as news, after a server has started its cursors over.
        val identity = item.id.takeIf { it.isNotEmpty() }?.let { "${item.topic} $it ${flavourOf(item)}" }
        if (identity == null || identities.add(identity)) {
            val before = rows.indexOfLast { order == null || order.compare(it.event, event) <= 0 }
            rows.add(before + 1, Row(identity, event))
            if (rows.size > limit) identities.remove(rows.removeFirst().identity)
        }
        item.ack()
        return change { copy(events = rows.map { it.event }) }
    }

    /** Only Nostr has an order. Its ids are hashes already, and its relays may spell one event differently. */
    private fun flavourOf(item: Item.Event<E>) = if (order == null) item.raw.hashCode() else 0
}
