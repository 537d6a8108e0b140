package dev.restitch.internal

import dev.restitch.ConnectOptions
import dev.restitch.FileStore
import dev.restitch.ffi.NativeProtocol

/** What a protocol adds to a client. */
internal interface Wiring {
    fun protocol(causes: Causes): NativeProtocol

    fun functions(): HostFunction = { error("this protocol has no such function") }
}

/**
 * Makes a client's core on a thread of its own. The first one loads the native library, OkHttp and
 * hundreds of classes, so the caller's part uses as few as it can: no lambda, and no coroutine.
 */
internal class Opening(private val options: ConnectOptions, private val wiring: Wiring) : Thread("restitch-open") {
    private var made: Link? = null

    val link: Link
        @Synchronized get() = made ?: Link(options, opener = this).also { made = it }

    fun begin() {
        (options.store as? FileStore)?.openers?.add(this)
        isDaemon = true
        start()
    }

    override fun run() {
        try {
            link.open(wiring)
        } finally {
            (options.store as? FileStore)?.openers?.remove(this)
        }
    }
}
