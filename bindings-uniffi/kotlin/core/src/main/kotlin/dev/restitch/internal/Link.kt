package dev.restitch.internal

import dev.restitch.BackgroundPolicy
import dev.restitch.ConnectOptions
import dev.restitch.ConnectionState
import dev.restitch.CustomStore
import dev.restitch.DeviceSignal
import dev.restitch.ErrorCode
import dev.restitch.FileStore
import dev.restitch.MemoryStore
import dev.restitch.RestitchException
import dev.restitch.Stats
import dev.restitch.Status
import dev.restitch.ffi.NativeAsked
import dev.restitch.ffi.NativeClient
import dev.restitch.ffi.NativeFault
import dev.restitch.ffi.NativeLifecycle
import dev.restitch.ffi.NativeListener
import dev.restitch.ffi.NativeLogEntry
import dev.restitch.ffi.NativeProtocol
import dev.restitch.ffi.NativeRequest
import dev.restitch.ffi.NativeResponse
import dev.restitch.ffi.NativeStatus
import dev.restitch.ffi.NativeWaiter
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineExceptionHandler
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Deferred
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.cancel
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.asStateFlow
import kotlinx.coroutines.launch
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.CountDownLatch
import java.util.concurrent.atomic.AtomicBoolean

/** The answer to one request, as something that a coroutine can wait for. */
internal class Waiter(private val causes: Causes) : NativeWaiter {
    val answer = CompletableDeferred<NativeResponse>()

    /** What cancels the request. Null if it was answered at once. */
    var request: UInt? = null

    override fun done(response: NativeResponse) {
        answer.complete(response)
    }

    override fun failed(fault: NativeFault) {
        answer.completeExceptionally(causes.exceptionOf(fault))
    }
}

/**
 * One client's line to its core. The core's threads and sockets end with the close. What is left
 * of it goes with this object, so a late call is safe and needs no lock.
 */
internal class Link(val options: ConnectOptions, opener: Thread) {
    private val reporter = Reporter(options.onError, options.log)
    private val currentStatus = MutableStateFlow(Status(ConnectionState.IDLE))
    private val closed = CompletableDeferred<Unit>()
    private val mustHoldExit = AtomicBoolean(options.store is FileStore || options.store is CustomStore)
    private val gate = Gate(opener)

    @Volatile private var opened: Result<NativeClient>? = null

    /** For the app's callbacks, which may block. */
    val scope = CoroutineScope(
        SupervisorJob() + Dispatchers.IO + CoroutineExceptionHandler { _, thrown -> reporter.threw(thrown) },
    )
    val causes = Causes()
    val readers = ConcurrentHashMap<UInt, Reader>()
    val hubs = Hubs(this)
    val status = currentStatus.asStateFlow()

    /** Only for callbacks, and for those who have passed the gate. It throws why there is none. */
    val core: NativeClient get() = checkNotNull(opened).getOrThrow()

    /** Runs on the opener's thread. */
    fun open(wiring: Wiring) {
        val made = runCatching { typed { makeCore(wiring) } }.also { opened = it }
        made.onSuccess { core ->
            core.start()
            options.signals?.let { signals -> scope.launch { signals.collect { signal(it) } } }
        }.onFailure { thrown ->
            val error = thrown as? RestitchException ?: hostFailed(thrown)
            opened = Result.failure(error)
            currentStatus.value = Status(ConnectionState.FAILED, lastError = error)
            reporter.report(error)
        }
        // Whoever comes after a failure or a close has nothing new to hear.
        gate.open { if (made.isSuccess && (it as? RestitchException)?.code != ErrorCode.CLOSED) threw(it) }
    }

    private fun makeCore(wiring: Wiring): NativeClient {
        if (options.leaveOpen && options.transport == null) {
            throw RestitchException(ErrorCode.INVALID_ARGUMENT, "leaveOpen needs a `transport`", "leaveOpen")
        }
        val wire = wiring.protocol(causes)
        val sockets = Sockets(this, options, hasCodec = (wire as? NativeProtocol.Custom)?.codec != null)
        val functions = Functions(this, options.credentials, wiring.functions())
        val store = options.store
        val builtIn = (store as? FileStore)?.native ?: (store as? MemoryStore)?.native
        val custom = (store as? CustomStore)?.let { AppStore(this, it) }
        val listener = Listener()
        return NativeClient(wire, options.toNative(), sockets, functions, listener, builtIn, custom).apply {
            (options.background ?: BackgroundPolicy.DEFAULT).grace?.let { restInBackground(it.millis(), listener) }
        }
    }

    suspend fun awaitOpening() = gate.await()

    /** Returns once there is a core, and throws if there will be none. */
    suspend fun awaitCore(): NativeClient = gate.await().let { core }

    /** For a call that has no result, and so need not wait for the core. */
    fun whenOpen(action: () -> Unit) = gate.pass(action)

    fun signal(signal: DeviceSignal) = whenOpen { opened?.getOrNull()?.signal(signal.twin()) }

    fun threw(thrown: Throwable) = reporter.threw(thrown)

    fun report(error: RestitchException) = reporter.report(error)

    /** A request that the core answers at once. It blocks until there is a core. */
    fun call(request: NativeRequest): NativeResponse {
        gate.block()
        return (causes.typed { core.request(request, null) } as NativeAsked.Answered).v1
    }

    /** A request that is only worth an answer at once. False if it had none. */
    fun callOrCancel(request: NativeRequest): Boolean = begin(request).also(::cancel).request == null

    private fun cancel(waiter: Waiter) {
        waiter.request?.let { call(NativeRequest.Cancel(it)) }
    }

    /** Starts a request. Wrong arguments throw here. */
    fun begin(request: NativeRequest, waiter: Waiter = Waiter(causes)): Waiter = waiter.also {
        when (val asked = causes.typed { core.request(request, waiter) }) {
            is NativeAsked.Answered -> waiter.done(asked.v1)
            is NativeAsked.Waiting -> waiter.request = asked.v1
        }
    }

    /** Cancelling the caller cancels the request in the core. */
    suspend fun request(request: NativeRequest): NativeResponse {
        gate.await()
        currentCoroutineContext().ensureActive()
        val waiter = begin(request)
        try {
            return waiter.answer.await()
        } catch (cancelled: CancellationException) {
            cancel(waiter)
            throw cancelled
        }
    }

    /** Goes on if the caller is cancelled. Its failure is then reported, as is what [faultOf] finds in its answer. */
    suspend fun write(
        request: NativeRequest,
        faultOf: (NativeResponse) -> RestitchException? = { null },
    ): NativeResponse {
        val waiter = Waiter(causes)
        whenOpen { runCatching { begin(request, waiter) }.onFailure(waiter.answer::completeExceptionally) }
        try {
            return waiter.answer.await()
        } catch (cancelled: CancellationException) {
            waiter.answer.whenDone { answer -> answer.fold(faultOf) { it as? RestitchException }?.let(::report) }
            throw cancelled
        }
    }

    fun stats(sub: UInt?): Stats = (call(NativeRequest.Stats(sub)) as NativeResponse.Stats).v1.toPublic()

    fun close(drainMs: Long?): Deferred<Unit> {
        whenOpen { if (opened?.isFailure == true) release(failure = null) else beginClose(drainMs) }
        if (!closed.isCompleted && mustHoldExit.getAndSet(false)) holdExitUntilClosed()
        return closed
    }

    /** The core may have closed by itself, and then nobody else would release the rest. */
    fun closeAfterSync() {
        runCatching { begin(NativeRequest.Close(0u)).answer.invokeOnCompletion(::release) }
    }

    private fun beginClose(drainMs: Long?) {
        readers.values.forEach(Reader::keepStats)
        val waiter = begin(NativeRequest.Close(drainMs?.wide()))
        // An answer at once means that an earlier close has ended, and that one does the release.
        if (waiter.request != null) waiter.answer.invokeOnCompletion(::release)
    }

    /** A `main` that ends with `use` would otherwise lose the last commit, and its items would repeat. */
    private fun holdExitUntilClosed() {
        val ended = CountDownLatch(1)
        closed.invokeOnCompletion { ended.countDown() }
        // A new thread is a daemon if its maker is one.
        Thread({ runCatching { ended.await() } }, "restitch-close").apply { isDaemon = false }.start()
    }

    private fun release(failure: Throwable?) {
        scope.cancel()
        readers.values.forEach(Reader::wake)
        if (failure == null) {
            closed.complete(Unit)
        } else if (closed.completeExceptionally(failure) && failure is RestitchException) {
            // A plain `close()` has no caller to throw to.
            reporter.report(failure)
        }
    }

    private inner class Listener :
        NativeListener,
        NativeLifecycle {
        override fun ready(sub: UInt) {
            readers[sub]?.wake()
        }

        override fun interrupt(sub: UInt) {
            readers[sub]?.onInterrupt?.invoke()
        }

        override fun status(status: NativeStatus) {
            currentStatus.value = status.toPublic(causes)
        }

        override fun report(fault: NativeFault) = reporter.report(causes.exceptionOf(fault))

        override fun log(entry: NativeLogEntry) = reporter.log(entry.toPublic(causes))

        override fun brokeDown() {
            readers.values.forEach { it.onInterrupt?.invoke() }
            release(failure = null)
        }

        // Android has no background task to end.
        override fun rested() = Unit
    }
}
