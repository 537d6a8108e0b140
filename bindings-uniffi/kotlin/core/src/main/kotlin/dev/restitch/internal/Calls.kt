// The core's questions to the app's functions and store, each run as a coroutine.

package dev.restitch.internal

import dev.restitch.CustomStore
import dev.restitch.RestitchException
import dev.restitch.ffi.NativeAppStore
import dev.restitch.ffi.NativeFunctions
import dev.restitch.ffi.NativeRecord
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Job
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.launch
import java.util.concurrent.ConcurrentHashMap

/** JSON in, JSON out. */
internal typealias HostFunction = suspend (String) -> String

internal inline fun <reified A, reified R> hostFunction(crossinline function: suspend (A) -> R): HostFunction =
    { argument -> json.encodeToString(function(json.decodeFromString<A>(argument))) }

internal abstract class Calls(protected val link: Link) {
    private val running = ConcurrentHashMap<UInt, Job>()

    /** Whatever [work] throws becomes the call's answer. */
    protected fun launch(call: UInt, work: suspend () -> Unit) {
        val job = link.scope.launch(start = CoroutineStart.LAZY) {
            runCatching { work() }.onFailure { thrown ->
                ensureActive()
                val (code, status) = (thrown as? RestitchException)?.code to (thrown as? HttpFailure)?.status
                link.core.replyFailed(call, thrown.describe(), code?.text, status?.toUShort())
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

internal class Functions(link: Link, private val functions: Map<String, HostFunction?>) :
    Calls(link),
    NativeFunctions {
    override fun start(call: UInt, name: String, argument: String) = launch(call) {
        link.core.replyText(call, checkNotNull(functions[name]) { "there is no $name function" }(argument))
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
            link.core.replyDone(call)
        }
    }

    override fun load(call: UInt, prefix: String) = launch(call) {
        link.core.replyRecords(call, store.load(prefix).map { (key, value) -> NativeRecord(key, value) })
    }

    override fun commit(call: UInt, puts: List<NativeRecord>, deletes: List<String>) = launch(call) {
        store.commit(puts.associate { it.key to it.value }, deletes)
        link.core.replyDone(call)
    }

    override fun abort(call: UInt) {
        super.abort(call)
        unlocks.remove(call)?.complete(Unit)
    }
}
