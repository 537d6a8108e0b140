package dev.restitch

import dev.restitch.ffi.NativeRequest
import dev.restitch.internal.Link
import dev.restitch.internal.Opening
import dev.restitch.internal.awaitUnlessHandling
import dev.restitch.internal.sync
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.flow.StateFlow
import kotlinx.coroutines.withContext
import java.io.Closeable
import kotlin.time.Duration

/** A change in the device that makes a socket doubtful or a retry worthwhile. */
enum class DeviceSignal {
    OFFLINE,

    /** The network came back or its path changed. */
    ONLINE,
    FOREGROUND,

    /** The app may be frozen or ended next. */
    BACKGROUND,
}

/** What a screen or a background job needs of any client. `restitch-test` has fakes of its subtypes. */
interface ClientApi : Closeable {
    val status: StateFlow<Status>

    /** Returns once a server is connected, and throws if every one has failed for good. */
    suspend fun connected()

    /** Disconnects and commits. Subscriptions stay. */
    suspend fun pause()

    /** Dials at once, also after a failure. */
    fun resume()

    /** Deletes what is stored under a subscription's name. */
    suspend fun forget(name: String)

    /**
     * Connects, also in the background, and returns once every open subscription has caught up and the
     * outbox is empty, or else within [timeout]. It keeps [flows] open meanwhile, so that their journals fill.
     */
    suspend fun sync(timeout: Duration, vararg flows: ItemFlow<*>): SyncResult

    /** As [sync], and closes the client within the same [timeout]. */
    suspend fun syncAndClose(timeout: Duration, vararg flows: ItemFlow<*>): SyncResult
}

/** What every protocol's client can do. Any method may be called from any thread or callback. */
abstract class Client internal constructor(private val opening: Opening) : ClientApi {
    init {
        opening.begin()
    }

    internal val link: Link get() = opening.link

    override val status: StateFlow<Status> get() = link.status

    override suspend fun connected() {
        link.request(NativeRequest.Connected)
    }

    override suspend fun sync(timeout: Duration, vararg flows: ItemFlow<*>): SyncResult =
        link.sync(timeout, flows.asList(), closes = false)

    override suspend fun syncAndClose(timeout: Duration, vararg flows: ItemFlow<*>): SyncResult = try {
        link.sync(timeout, flows.asList(), closes = true)
    } finally {
        link.close(drainMs = 0)
    }

    fun stats(): Stats = link.stats(sub = null)

    override suspend fun pause() {
        link.request(NativeRequest.Pause)
    }

    override fun resume(): Unit = link.whenOpen { link.call(NativeRequest.Resume) }

    override suspend fun forget(name: String) {
        link.request(NativeRequest.Forget(name))
    }

    /** Tells of a change in the device. The `signals` option does the same for a flow of them. */
    fun signal(signal: DeviceSignal): Unit = link.signal(signal)

    /** Starts to close and returns at once. A JVM whose `main` returns waits for the last commit. */
    override fun close() {
        link.close(drainMs = null)
    }

    /**
     * Stops intake, gives running handlers [drainMs] before it cancels them, and commits. From
     * inside one of this client's handlers it does not wait, since it would wait for itself.
     */
    suspend fun closeAndJoin(drainMs: Long? = null) {
        // Only an open core can tell this caller that the time is wrong.
        if (drainMs != null) withContext(NonCancellable) { link.awaitOpening() }
        link.close(drainMs).awaitUnlessHandling { it.link === link }
    }
}
