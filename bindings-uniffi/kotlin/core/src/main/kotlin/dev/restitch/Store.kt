package dev.restitch

import dev.restitch.ffi.NativeStore
import dev.restitch.internal.typed
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.withContext
import java.io.Closeable
import java.io.File
import java.util.concurrent.CopyOnWriteArrayList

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

internal class MemoryStore : Store {
    private var made: NativeStore? = null
    val native: NativeStore @Synchronized get() = made ?: NativeStore.memory().also { made = it }
}

/**
 * A database file, which one [FileStore] at a time can have open. Clients may share it.
 *
 * The constructor touches no disk: the first client opens the file, and fails if it cannot. [fileStore] opens it now.
 */
class FileStore(private val file: File) :
    Store,
    Closeable {
    private var opened: NativeStore? = null
    private var isClosed = false

    /** The threads of clients that have been given this store, and do not hold the file yet. */
    internal val openers = CopyOnWriteArrayList<Thread>()

    internal val native: NativeStore
        @Synchronized get() = opened ?: open().also { opened = it }

    private fun open(): NativeStore {
        if (isClosed) throw RestitchException(ErrorCode.STORE_FAILED, "the store is closed")
        return typed { NativeStore.file(file.path) }
    }

    /** Gives up the file. Its clients keep it until they have closed and committed. */
    override fun close() {
        openers.filter { it !== Thread.currentThread() }.forEach(Thread::join)
        synchronized(this) {
            isClosed = true
            opened?.shut()
        }
    }
}

/** The default store. It outlives a client that it is passed to, but not the process. */
fun memoryStore(): Store = MemoryStore()

/** Opens or creates a durable store. */
suspend fun fileStore(file: File): FileStore {
    val store = FileStore(file)
    try {
        return withContext(Dispatchers.IO) { store.apply { native } }
    } catch (cancelled: CancellationException) {
        // Nobody else could close it, and it would keep the file locked.
        store.close()
        throw cancelled
    }
}
