// The core's questions to the app's functions and store, each run as a coroutine.

package dev.restitch.internal

import dev.restitch.Credentials
import dev.restitch.CredentialsRequest
import dev.restitch.CustomStore
import dev.restitch.RestitchException
import dev.restitch.ffi.NativeAppStore
import dev.restitch.ffi.NativeFunction
import dev.restitch.ffi.NativeFunctions
import dev.restitch.ffi.NativeRecord
import dev.restitch.ffi.NativeReply
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Job
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.launch
import java.util.concurrent.ConcurrentHashMap

/** Runs one of the app's callbacks, or an HTTP request. */
internal typealias HostFunction = suspend (NativeFunction) -> NativeReply

internal abstract class Calls(protected val link: Link) {
    private val running = ConcurrentHashMap<UInt, Job>()

    /** Whatever [work] throws becomes the call's answer. */
    protected fun launch(call: UInt, work: suspend () -> NativeReply) {
        val job = link.scope.launch(start = CoroutineStart.LAZY) {
            runCatching { link.core.reply(call, work()) }.onFailure { thrown ->
                ensureActive()
                val (code, status) = (thrown as? RestitchException)?.code to (thrown as? HttpFailure)?.status
                link.core.reply(call, NativeReply.Failed(link.causes.note(thrown), code?.text, status?.toUShort()))
            }
        }
        running[call] = job
        job.invokeOnCompletion { running.remove(call) }
        job.start()
    }

    open fun abort(call: UInt) {
        running[call]?.cancel()
    }
}

internal class Functions(
    link: Link,
    private val credentials: (suspend (CredentialsRequest) -> Credentials)?,
    private val others: HostFunction,
) : Calls(link),
    NativeFunctions {
    override fun start(call: UInt, function: NativeFunction) = launch(call) {
        if (function is NativeFunction.Credentials) {
            NativeReply.Credentials(checkNotNull(credentials)(function.v1.toPublic()).toNative())
        } else {
            others(function)
        }
    }
}

internal class AppStore(link: Link, private val store: CustomStore) :
    Calls(link),
    NativeAppStore {
    /** Completed at the abort, which releases a held lock there and then. */
    private val unlocks = ConcurrentHashMap<UInt, CompletableDeferred<Unit>>()

    override fun lock(call: UInt, name: String) {
        val unlocked = CompletableDeferred<Unit>().also { unlocks[call] = it }
        launch(call) {
            val lock = runCatching { store.lock(name) }.onFailure { unlocks.remove(call) }.getOrThrow()
            unlocked.invokeOnCompletion { runCatching(lock::close).onFailure(link::threw) }
            NativeReply.Done
        }
    }

    override fun load(call: UInt, prefix: String) = launch(call) {
        NativeReply.Records(store.load(prefix).map { (key, value) -> NativeRecord(key, value) })
    }

    override fun commit(call: UInt, puts: List<NativeRecord>, deletes: List<String>) = launch(call) {
        store.commit(puts.associate { it.key to it.value }, deletes)
        NativeReply.Done
    }

    override fun abort(call: UInt) {
        super.abort(call)
        unlocks.remove(call)?.complete(Unit)
    }
}
