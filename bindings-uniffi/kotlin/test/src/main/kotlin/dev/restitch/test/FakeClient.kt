package dev.restitch.test

import dev.restitch.Ack
import dev.restitch.ClientApi
import dev.restitch.ConnectionState
import dev.restitch.ErrorCode
import dev.restitch.GapReason
import dev.restitch.Item
import dev.restitch.ItemFlow
import dev.restitch.Phase
import dev.restitch.RestitchException
import dev.restitch.Status
import dev.restitch.SubscribeOptions
import dev.restitch.SubscriptionStatus
import dev.restitch.SyncResult
import dev.restitch.WaitingFor
import dev.restitch.ffi.NativeBody
import dev.restitch.internal.ItemMaker
import dev.restitch.internal.StatusWatch
import dev.restitch.internal.checkItemOptions
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.flow.FlowCollector
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.StateFlow
import kotlinx.coroutines.flow.asStateFlow
import kotlinx.coroutines.flow.combine
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.map
import kotlinx.coroutines.launch
import kotlinx.coroutines.withTimeoutOrNull
import kotlin.time.Duration

/**
 * A client that a test feeds, with events of type [E] and gaps bounded by [C]. It starts connected, and has no
 * thread or clock of its own. As with a real client, an item comes again until it is acknowledged.
 */
abstract class FakeClient<E, C> internal constructor() : ClientApi {
    internal val stream = FakeStream<E>()
    private val current = MutableStateFlow(Status(ConnectionState.CONNECTED))
    private val isCaughtUp = MutableStateFlow(false)
    internal open val writes: FakeOutbox<*, *>? get() = null
    internal val isConnected: Boolean get() = status.value.state == ConnectionState.CONNECTED

    override val status: StateFlow<Status> = current.asStateFlow()

    /** How many collections are under way. */
    val collectors: Int get() = stream.collectors

    /** The events that the app has acknowledged. */
    val acknowledged: List<E> get() = stream.acknowledged

    fun emitGap(from: C?, to: C?, reason: GapReason = GapReason.CURSOR_TOO_OLD, suspected: Boolean = false): Unit =
        stream.add(FakeContent(gapBody(from, to, reason, suspected, topic = null)), subject = null)

    fun emitCaughtUp(unreachable: List<String> = emptyList()) {
        isCaughtUp.value = true
        stream.addCaughtUp(FakeContent(NativeBody.CaughtUp(unreachable, emptyList())))
    }

    /** Fails the collections that are under way, or else the next one. */
    fun fail(error: RestitchException): Unit = stream.fail(error)

    /** While it is not `CONNECTED`, a write fails or waits in the outbox. Connecting sends those that wait. */
    fun setState(state: ConnectionState, lastError: RestitchException? = null) {
        current.value = Status(state, lastError = lastError)
        if (isConnected) writes?.flush()
    }

    override suspend fun connected() {
        val settled = status.first { it.state !in WAITING_STATES }
        if (settled.state == ConnectionState.CLOSED) throw closedError()
        if (settled.state == ConnectionState.FAILED) {
            throw settled.lastError ?: RestitchException(ErrorCode.RETRIES_EXHAUSTED, "the fake has failed")
        }
    }

    override suspend fun pause(): Unit = setState(ConnectionState.PAUSED)

    override fun resume(): Unit = setState(ConnectionState.CONNECTED)

    override suspend fun forget(name: String): Unit = stream.forget(name)

    override suspend fun sync(timeout: Duration, vararg flows: ItemFlow<*>): SyncResult {
        val caughtUp = withTimeoutOrNull(timeout) {
            connected()
            if (flows.isNotEmpty()) isCaughtUp.first { it }
        }
        return SyncResult(caughtUp != null, writes?.list()?.size ?: 0)
    }

    override suspend fun syncAndClose(timeout: Duration, vararg flows: ItemFlow<*>): SyncResult =
        use { sync(timeout, *flows) }

    override fun close() {
        setState(ConnectionState.CLOSED)
        stream.close()
        writes?.close()
    }

    internal fun <T> itemsOf(
        options: SubscribeOptions,
        replay: Boolean,
        maker: ItemMaker<Item<T, C>>,
        matches: (E) -> Boolean,
    ): ItemFlow<Item<T, C>> = object : ItemFlow<Item<T, C>> {
        private val watch = StatusWatch()
        override val status = watch.status

        init {
            checkItemOptions(options.ack != null && options.ack != Ack.MANUAL, replay, options.name)
        }

        override suspend fun collect(collector: FlowCollector<Item<T, C>>) = watch.endingWith {
            val items = stream.read(options.name ?: this, replay, matches).map { maker.make(it.first, it.second) }
            coroutineScope {
                val statuses = combine(current, isCaughtUp, ::subscriptionStatus)
                val mirror = launch(start = CoroutineStart.UNDISPATCHED) { statuses.collect(watch::show) }
                items.collect(collector)
                mirror.cancel()
            }
        }
    }
}

private val WAITING_STATES = setOf(ConnectionState.CONNECTING, ConnectionState.RECONNECTING, ConnectionState.PAUSED)

internal fun closedError() = RestitchException(ErrorCode.CLOSED, "the client is closed")

private fun subscriptionStatus(client: Status, isCaughtUp: Boolean) = when (client.state) {
    ConnectionState.CONNECTED -> SubscriptionStatus(if (isCaughtUp) Phase.LIVE else Phase.CATCHING_UP)
    ConnectionState.PAUSED -> SubscriptionStatus(Phase.PAUSED)
    ConnectionState.FAILED -> SubscriptionStatus(Phase.FAILED, lastError = client.lastError)
    ConnectionState.CLOSED -> SubscriptionStatus(Phase.CLOSED)
    else -> SubscriptionStatus(Phase.CONNECTING, WaitingFor.DIAL, client.lastError)
}
