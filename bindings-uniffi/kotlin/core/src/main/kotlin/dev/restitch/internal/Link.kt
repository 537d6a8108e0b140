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
import dev.restitch.ffi.NativeClient
import dev.restitch.ffi.NativeFault
import dev.restitch.ffi.NativeListener
import dev.restitch.ffi.NativeProtocol
import dev.restitch.ffi.NativeSignal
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
import kotlinx.serialization.json.buildJsonObject
import kotlinx.serialization.json.put
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.CountDownLatch
import java.util.concurrent.atomic.AtomicBoolean
import java.util.concurrent.atomic.AtomicInteger

/**
 * One client's line to its core. The core's threads and sockets end with the close. What is left
 * of it goes with this object, so a late call is safe and needs no lock.
 */
internal class Link(
    protocol: NativeProtocol,
    options: ConnectOptions,
    protocolFunctions: Map<String, HostFunction> = emptyMap(),
    fields: Fields,
) {
    private val reporter = Reporter(options.onError)
    private val currentStatus = MutableStateFlow(Status(ConnectionState.IDLE))
    private val pending = ConcurrentHashMap<Int, CompletableDeferred<String>>()
    private val lastId = AtomicInteger()
    private val closed = CompletableDeferred<Unit>()
    private val mustHoldExit = AtomicBoolean(options.store is FileStore || options.store is CustomStore)

    /** For the app's callbacks, which may block. */
    val scope = CoroutineScope(
        SupervisorJob() + Dispatchers.IO + CoroutineExceptionHandler { _, thrown -> reporter.threw(thrown) },
    )
    val readers = ConcurrentHashMap<Int, Reader>()
    val status = currentStatus.asStateFlow()
    val core: NativeClient

    init {
        if (options.leaveOpen && options.transport == null) {
            throw RestitchException(ErrorCode.INVALID_ARGUMENT, "leaveOpen needs a `transport`", "leaveOpen")
        }
        val credentials = options.credentials?.let { hostFunction(it) }
        val declared = buildJsonObject {
            fields()
            put("credentials", credentials != null)
            put("logErrors", options.onError == null)
            put("transport", options.transport != null)
        }.toArguments()
        val sockets = Sockets(this, options)
        val functions = Functions(this, protocolFunctions + ("credentials" to credentials))
        val store = options.store
        val builtIn = (store as? FileStore)?.native ?: (store as? MemoryStore)?.native
        val custom = (store as? CustomStore)?.let { AppStore(this, it) }
        core = typed { NativeClient(protocol, declared, sockets, functions, Listener(), builtIn, custom) }
        core.start()
        options.signals?.let { signals -> scope.launch { signals.collect { signal(it) } } }
    }

    fun signal(signal: DeviceSignal) = core.signal(NativeSignal.valueOf(signal.name))

    fun threw(thrown: Throwable) = reporter.threw(thrown)

    fun freshId(): Int = lastId.incrementAndGet()

    /** A request that the core answers at once. Otherwise null. */
    fun call(name: String, id: Int = freshId(), args: Fields = {}): String? =
        typed { core.request(id.toUInt(), name, buildJsonObject(args).toArguments()) }

    /** A request that is only worth an answer at once. Otherwise null. */
    fun callOrCancel(name: String, args: Fields): String? {
        val id = freshId()
        return call(name, id, args).also { if (it == null) cancel(id) }
    }

    private fun cancel(request: Int) = call("cancel") { put("request", request) }

    /** Starts a request. Wrong arguments throw here. */
    fun begin(name: String, id: Int = freshId(), args: Fields = {}): Deferred<String> {
        val answer = CompletableDeferred<String>()
        pending[id] = answer
        answer.invokeOnCompletion { pending.remove(id) }
        runCatching { call(name, id, args) }.onFailure { answer.cancel() }.getOrThrow()?.let(answer::complete)
        return answer
    }

    /** Cancelling the caller cancels the request in the core. */
    suspend fun request(name: String, args: Fields = {}): String {
        currentCoroutineContext().ensureActive()
        val id = freshId()
        val answer = begin(name, id, args)
        try {
            return answer.await()
        } catch (cancelled: CancellationException) {
            answer.cancel()
            cancel(id)
            throw cancelled
        }
    }

    fun stats(sub: Int?): Stats = json.decodeFromString(call("stats") { put("sub", sub) }.orEmpty())

    fun close(drainMs: Long?): Deferred<Unit> {
        readers.values.forEach(Reader::keepStats)
        val id = freshId()
        val answer = CompletableDeferred<String>().also { pending[id] = it }
        answer.invokeOnCompletion { failure -> if (pending.remove(id) != null) release(failure) }
        // An answer at once means that an earlier close has ended, and that one does the release.
        val atOnce = runCatching { call("close", id) { putOptions { put("drainMs", drainMs) } } }
        if (atOnce.isFailure || atOnce.getOrNull() != null) pending.remove(id)
        atOnce.getOrThrow()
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
        override fun ready(sub: UInt) {
            readers[sub.toInt()]?.wake()
        }

        override fun interrupt(sub: UInt) {
            readers[sub.toInt()]?.onInterrupt?.invoke()
        }

        override fun status(json: String) {
            currentStatus.value = dev.restitch.internal.json.decodeFromString(json)
        }

        override fun done(request: UInt, json: String) {
            pending[request.toInt()]?.complete(json)
        }

        override fun failed(request: UInt, fault: NativeFault) {
            pending[request.toInt()]?.completeExceptionally(fault.toException())
        }

        override fun report(fault: NativeFault) = reporter.report(fault.toException())

        override fun brokeDown() = release(failure = null)
    }
}
