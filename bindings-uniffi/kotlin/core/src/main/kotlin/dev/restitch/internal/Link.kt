package dev.restitch.internal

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
import dev.restitch.ffi.NativeItem
import dev.restitch.ffi.NativeListener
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
internal class Waiter : NativeWaiter {
    val answer = CompletableDeferred<NativeResponse>()

    /** What cancels the request. Null if it was answered at once. */
    var request: UInt? = null

    override fun done(response: NativeResponse) {
        answer.complete(response)
    }

    override fun failed(fault: NativeFault) {
        answer.completeExceptionally(fault.toException())
    }
}

/**
 * One client's line to its core. The core's threads and sockets end with the close. What is left
 * of it goes with this object, so a late call is safe and needs no lock.
 */
internal class Link(
    wire: NativeProtocol,
    options: ConnectOptions,
    protocolFunctions: HostFunction = { error("this protocol has no such function") },
) {
    private val reporter = Reporter(options.onError)
    private val currentStatus = MutableStateFlow(Status(ConnectionState.IDLE))
    private val closed = CompletableDeferred<Unit>()
    private val mustHoldExit = AtomicBoolean(options.store is FileStore || options.store is CustomStore)

    /** For the app's callbacks, which may block. */
    val scope = CoroutineScope(
        SupervisorJob() + Dispatchers.IO + CoroutineExceptionHandler { _, thrown -> reporter.threw(thrown) },
    )
    val readers = ConcurrentHashMap<UInt, Reader>()
    val status = currentStatus.asStateFlow()
    val core: NativeClient

    init {
        if (options.leaveOpen && options.transport == null) {
            throw RestitchException(ErrorCode.INVALID_ARGUMENT, "leaveOpen needs a `transport`", "leaveOpen")
        }
        val sockets = Sockets(this, options, hasCodec = (wire as? NativeProtocol.Custom)?.codec != null)
        val functions = Functions(this, options.credentials, protocolFunctions)
        val store = options.store
        val builtIn = (store as? FileStore)?.native ?: (store as? MemoryStore)?.native
        val custom = (store as? CustomStore)?.let { AppStore(this, it) }
        core = typed { NativeClient(wire, options.toNative(), sockets, functions, Listener(), builtIn, custom) }
        core.start()
        options.signals?.let { signals -> scope.launch { signals.collect { signal(it) } } }
    }

    fun signal(signal: DeviceSignal) = core.signal(signal.twin())

    fun threw(thrown: Throwable) = reporter.threw(thrown)

    /** A request that the core answers at once. */
    fun call(request: NativeRequest): NativeResponse =
        (typed { core.request(request, null) } as NativeAsked.Answered).v1

    /** A request that is only worth an answer at once. False if it had none. */
    fun callOrCancel(request: NativeRequest): Boolean = begin(request).also(::cancel).request == null

    private fun cancel(waiter: Waiter) {
        waiter.request?.let { call(NativeRequest.Cancel(it)) }
    }

    /** Starts a request. Wrong arguments throw here. */
    fun begin(request: NativeRequest): Waiter = Waiter().also { waiter ->
        when (val asked = typed { core.request(request, waiter) }) {
            is NativeAsked.Answered -> waiter.done(asked.v1)
            is NativeAsked.Waiting -> waiter.request = asked.v1
        }
    }

    /** Cancelling the caller cancels the request in the core. */
    suspend fun request(request: NativeRequest): NativeResponse {
        currentCoroutineContext().ensureActive()
        val waiter = begin(request)
        try {
            return waiter.answer.await()
        } catch (cancelled: CancellationException) {
            cancel(waiter)
            throw cancelled
        }
    }

    fun stats(sub: UInt?): Stats = (call(NativeRequest.Stats(sub)) as NativeResponse.Stats).v1.toPublic()

    fun close(drainMs: Long?): Deferred<Unit> {
        readers.values.forEach(Reader::keepStats)
        val waiter = begin(NativeRequest.Close(drainMs?.wide()))
        // An answer at once means that an earlier close has ended, and that one does the release.
        if (waiter.request != null) waiter.answer.invokeOnCompletion(::release)
        if (!closed.isCompleted && mustHoldExit.getAndSet(false)) holdExitUntilClosed()
        return closed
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

    private inner class Listener : NativeListener {
        override fun hold(sub: UInt, forgets: Boolean, items: List<NativeItem>): Unit =
            untyped { readers[sub]?.hold(forgets, items) }

        override fun ready(sub: UInt) {
            readers[sub]?.wake()
        }

        override fun interrupt(sub: UInt) {
            readers[sub]?.onInterrupt?.invoke()
        }

        override fun status(status: NativeStatus) {
            currentStatus.value = status.toPublic()
        }

        override fun report(fault: NativeFault) = reporter.report(fault.toException())

        override fun brokeDown() = release(failure = null)
    }
}
