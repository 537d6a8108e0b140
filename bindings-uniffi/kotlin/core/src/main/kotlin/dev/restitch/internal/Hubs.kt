package dev.restitch.internal

import dev.restitch.ErrorCode
import dev.restitch.Phase
import dev.restitch.RestitchException
import dev.restitch.SubscriptionStatus
import dev.restitch.WaitingFor
import dev.restitch.ffi.NativeFilter
import dev.restitch.ffi.NativeRequest
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Job
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.update
import kotlinx.coroutines.isActive
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeoutOrNull

private const val MOST_RECENT = 1000

/** A list that is being left lets go of its name well within this time. */
private const val PATIENCE_MS = 1000L

/** A client's shared subscriptions, by name. Each is open only while it has a member. */
internal class Hubs(private val link: Link) {
    /** [request] is null for the results of writes. */
    private inner class Share(val request: NativeRequest.Subscribe?, private val earlier: Job?) {
        val isJournalled = request?.isJournalled() ?: true
        private val mostRecent = link.options.journalKeep?.takeIf { isJournalled } ?: MOST_RECENT
        val hub = Hub(mostRecent, keepsHistory = isJournalled, isDated = request?.filter is NativeFilter.Nostr)
        val watch = StatusWatch()
        val pump = link.scope.launch(start = CoroutineStart.LAZY) { runCatching { pump() }.onFailure(::fail) }

        /** Ends once its name is free, even if it is cancelled before it starts. */
        val freed = Job()

        /** A subscription with a journal follows it, and its members move there. */
        @Volatile var isReplaced = false

        init {
            val before = earlier ?: Job().apply { complete() }
            pump.invokeOnCompletion {
                hub.end(failure = null)
                before.invokeOnCompletion { free() }
            }
        }

        private fun free() {
            synchronized(this@Hubs) { shares.remove(request?.options?.name, this) }
            freed.complete()
        }

        private fun fail(thrown: Throwable) = hub.end(thrown.takeUnless { it is CancellationException })

        private suspend fun pump() {
            earlier?.join()
            link.awaitCore()
            val reader = unlessClosed { request?.let { Reader.subscribe(link, it) } ?: Reader.results(link) } ?: return
            watch.endingWith {
                reader.use {
                    if (request != null) watch.follow(reader)
                    reader.attach(NativeRequest.Iterate(reader.sub, replay = isJournalled))
                    while (true) hub.distribute(reader.follow() ?: reader.next() ?: break)
                }
            }
        }
    }

    private class InOtherUse(val error: RestitchException, val freed: Job) : Exception(error)

    private val shares = HashMap<String?, Share>()

    /** The name that each waiting list wants. */
    private val wanted = MutableStateFlow(emptyList<String?>())

    suspend fun awaitRival(name: String?) {
        if (name == null) awaitCancellation() else wanted.first { name in it }
    }

    private fun NativeRequest.Subscribe.isJournalled() = options.journal ?: (link.options.journal == true)

    /** Collects until the client closes. It subscribes again when another process has changed the name. */
    suspend fun collect(request: NativeRequest.Subscribe?, member: () -> Member, watch: StatusWatch?, outlet: Outlet) {
        var current = request
        while (true) {
            val own = member()
            val share = joinWhenFree(current, own, watch)
            val failure = collectOnce(share, own, watch, outlet)
            if (!share.isReplaced) {
                if (failure == null) return
                if (!failure.isNameLost()) throw failure
            }
            current = current?.resumed()
        }
    }

    private suspend fun joinWhenFree(request: NativeRequest.Subscribe?, member: Member, watch: StatusWatch?): Share {
        val name = request?.options?.name
        while (true) {
            val use = try {
                return join(request, member)
            } catch (use: InOtherUse) {
                if (member.waitsForName) use else throw use.error
            }
            wanted.update { it + name }
            try {
                watch?.show(SubscriptionStatus(Phase.OPENING, WaitingFor.LOCK))
                if (withTimeoutOrNull(PATIENCE_MS) { use.freed.join() } != null) continue
                watch?.show(SubscriptionStatus(Phase.OPENING, WaitingFor.LOCK, use.error))
                use.freed.join()
            } finally {
                wanted.update { it - name }
            }
        }
    }

    /** Returns why the subscription has failed, as opposed to the collector. */
    private suspend fun collectOnce(share: Share, member: Member, watch: StatusWatch?, outlet: Outlet): Throwable? =
        try {
            coroutineScope {
                val mirror = watch?.let { launch { share.watch.status.collect(watch::show) } }
                var next = member.next(outlet)
                // After the client's close, nothing could be acknowledged.
                while (next.isSuccess && link.scope.isActive && !share.isReplaced) {
                    next.getOrThrow().let { (content, receipt) -> outlet.give(content, receipt) }
                    next = member.next(outlet)
                }
                mirror?.cancel()
                next.exceptionOrNull()
            }
        } finally {
            leave(share, member)
        }

    private suspend fun Member.next(outlet: Outlet) =
        queue.tryReceive().takeIf { it.isSuccess } ?: outlet.meanwhile { queue.receiveCatching() }

    private fun join(request: NativeRequest.Subscribe?, member: Member): Share {
        val name = request?.options?.name
        val share = synchronized(this) {
            val open = shares[name]?.takeUnless { it.hub.hasEnded }
            if (request != null) checkFits(open, request, member)
            if (open != null && !open.isJournalled && request?.isJournalled() == true) {
                open.isReplaced = true
                open.hub.end(failure = null)
            }
            open?.takeIf { it.hub.add(member) }
                ?: Share(request, shares[name]?.freed).also {
                    shares[name] = it
                    // After the client's close, a new hub ends at once.
                    if (!it.hub.add(member)) member.queue.close()
                }
        }
        return share.also { it.pump.start() }
    }

    private fun checkFits(share: Share?, request: NativeRequest.Subscribe, member: Member) {
        fun NativeRequest.Subscribe.essence() = copy(options = options.copy(start = null, journal = null))
        if (share != null && share.request?.essence() != request.essence()) {
            val message = "\"${request.options.name}\" is being collected with another filter or other options"
            throw InOtherUse(RestitchException(ErrorCode.STORE_LOCKED, message), share.freed)
        } else if (member.wantsHistory && !request.isJournalled()) {
            throw RestitchException(ErrorCode.INVALID_ARGUMENT, "journal must be true for replay", "journal")
        }
    }

    private suspend fun leave(share: Share, member: Member) {
        if (share.hub.remove(member)) withContext(NonCancellable) { share.pump.cancelAndJoin() }
    }
}

/** Only the first subscription of a flow may start anywhere but where the name stands. */
internal fun NativeRequest.Subscribe.resumed() = copy(options = options.copy(start = null))

private fun Throwable.isNameLost() = this is RestitchException && code == ErrorCode.STORE_LOCKED &&
    ("has taken over" in message || "has changed" in message)
