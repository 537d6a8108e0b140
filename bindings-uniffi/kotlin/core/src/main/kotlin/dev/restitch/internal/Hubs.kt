package dev.restitch.internal

import dev.restitch.ErrorCode
import dev.restitch.RestitchException
import dev.restitch.ffi.NativeFilter
import dev.restitch.ffi.NativeRequest
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Job
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.flow.FlowCollector
import kotlinx.coroutines.isActive
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext

private const val MOST_RECENT = 1000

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

    private val shares = HashMap<String?, Share>()

    private fun NativeRequest.Subscribe.isJournalled() = options.journal ?: (link.options.journal == true)

    /** Collects until the client closes. It subscribes again when another process has changed the name. */
    suspend fun collect(
        request: NativeRequest.Subscribe?,
        member: () -> Member,
        watch: StatusWatch?,
        collector: FlowCollector<Pair<Content, Receipt>>,
    ) {
        var current = request
        while (true) {
            val failure = collectOnce(current, member(), watch, collector) ?: return
            if (!failure.isNameLost()) throw failure
            current = current?.resumed()
        }
    }

    /** Returns why the subscription has failed, as opposed to the collector. */
    private suspend fun collectOnce(
        request: NativeRequest.Subscribe?,
        member: Member,
        watch: StatusWatch?,
        collector: FlowCollector<Pair<Content, Receipt>>,
    ): Throwable? = coroutineScope {
        val share = join(request, member)
        val mirror = watch?.let { launch { share.watch.status.collect(watch::show) } }
        try {
            var next = member.queue.receiveCatching()
            // After the client's close, nothing could be acknowledged.
            while (next.isSuccess && link.scope.isActive) {
                collector.emit(next.getOrThrow())
                next = member.queue.receiveCatching()
            }
            next.exceptionOrNull()
        } finally {
            mirror?.cancel()
            leave(share, member)
        }
    }

    private fun join(request: NativeRequest.Subscribe?, member: Member): Share {
        val name = request?.options?.name
        val share = synchronized(this) {
            val open = shares[name]?.takeUnless { it.hub.hasEnded }
            if (request != null) checkFits(open, request, member)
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
        val problem = when {
            share == null -> null
            share.request?.essence() != request.essence() -> "with another filter or other options"
            request.isJournalled() && !share.isJournalled -> "without a journal"
            else -> null
        }
        if (problem != null) {
            throw RestitchException(ErrorCode.STORE_LOCKED, "\"${request.options.name}\" is being collected $problem")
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
