package dev.restitch

import dev.restitch.ffi.NativeRequest
import dev.restitch.internal.Link
import dev.restitch.internal.awaitUnlessHandling
import kotlinx.coroutines.flow.StateFlow
import java.io.Closeable

/** A change in the device that makes a socket doubtful or a retry worthwhile. */
enum class DeviceSignal {
    OFFLINE,

    /** The network came back or its path changed. */
    ONLINE,
    FOREGROUND,

    /** The app may be frozen or ended next. */
    BACKGROUND,
}

/** What every protocol's client can do. Any method may be called from any thread or callback. */
abstract class Client internal constructor(internal val link: Link) : Closeable {
    val status: StateFlow<Status> get() = link.status

    /** Returns once a server is connected, and throws if every one has failed for good. */
    suspend fun connected() {
        link.request(NativeRequest.Connected)
    }

    fun stats(): Stats = link.stats(sub = null)

    /** Disconnects and commits. Subscriptions stay. */
    suspend fun pause() {
        link.request(NativeRequest.Pause)
    }

    /** Dials at once, also after a failure. */
    fun resume() {
        link.call(NativeRequest.Resume)
    }

    /** Deletes what is stored under a subscription's name. */
    suspend fun forget(name: String) {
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
        link.close(drainMs).awaitUnlessHandling { it.link === link }
    }
}
