package dev.restitch

import dev.restitch.ffi.NativeStore
import dev.restitch.internal.typed
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.withContext
import java.io.Closeable
import java.io.File

/** Where named subscriptions and the outbox live: [memoryStore], [fileStore] or a [CustomStore]. */
sealed interface Store

/**
 * A store on the app's own database. Values are opaque. Throw a [RestitchException] with a `STORE_`
 * code to say what went wrong; anything else counts as [ErrorCode.STORE_FAILED].
 */
interface CustomStore : Store {
    /** Every record whose key starts with the prefix. */
    suspend fun load(prefix: String): Map<String, ByteArray>

    /** Writes all of it durably, or none of it. One client has one commit in flight. */
    suspend fun commit(puts: Map<String, ByteArray>, deletes: List<String>)

    /**
     * Takes a name and returns its release, which must not block. If another client holds it, either
     * throw [ErrorCode.STORE_LOCKED] or wait. A holder that dies must lose it.
     */
    suspend fun lock(name: String): AutoCloseable
}

internal class MemoryStore(val native: NativeStore) : Store

/** A database file, which one [FileStore] at a time can have open. Clients may share it. */
class FileStore internal constructor(internal val native: NativeStore) :
    Store,
    Closeable {
    /** Gives up the file. Its clients keep it until they have closed and committed. */
    override fun close(): Unit = native.shut()
}

/** The default store. It outlives a client that it is passed to, but not the process. */
fun memoryStore(): Store = MemoryStore(typed { NativeStore.memory() })

/** Opens or creates a durable store. */
suspend fun fileStore(file: File): FileStore {
    var store: FileStore? = null
    try {
        return withContext(Dispatchers.IO) { FileStore(typed { NativeStore.file(file.path) }).also { store = it } }
    } catch (cancelled: CancellationException) {
        // Nobody else could close it, and it would keep the file locked.
        store?.close()
        throw cancelled
    }
}
