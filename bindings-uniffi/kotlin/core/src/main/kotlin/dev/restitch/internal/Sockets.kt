package dev.restitch.internal

import dev.restitch.ConnectOptions
import dev.restitch.DialTarget
import dev.restitch.Transport
import dev.restitch.TransportSocket
import dev.restitch.ffi.NativeHeader
import dev.restitch.ffi.NativeTransport
import java.util.concurrent.ConcurrentHashMap

private const val DEFAULT_MAX_FRAME_BYTES = 4 shl 20

/** Carries the core's socket actions to a [Transport]. */
internal class Sockets(private val link: Link, options: ConnectOptions) : NativeTransport {
    private val maxFrameBytes = options.maxFrameBytes ?: DEFAULT_MAX_FRAME_BYTES
    private val transport: Transport = options.transport ?: OkHttpTransport(options.httpClient, maxFrameBytes)
    private val leaveOpen = options.leaveOpen
    private val inlets = ConcurrentHashMap<UInt, Inlet>()
    private val sockets = ConcurrentHashMap<UInt, TransportSocket>()

    override fun dial(socket: UInt, url: String, headers: List<NativeHeader>, protocols: List<String>) {
        val inlet = Inlet(link, socket, maxFrameBytes).also { inlets[socket] = it }
        val target = DialTarget(url, headers.associate { it.name to it.value }, protocols)
        untyped { sockets[socket] = transport.dial(target, inlet) }
    }

    override fun send(socket: UInt, text: String) = untyped { sockets[socket]?.send(text) }

    override fun ping(socket: UInt) = untyped { sockets[socket]?.ping() }

    override fun pauseReads(socket: UInt, paused: Boolean) {
        inlets[socket]?.pause(paused)
    }

    override fun hangUp(socket: UInt) = untyped {
        inlets.remove(socket)?.retire()
        sockets.remove(socket)?.run { if (leaveOpen) detach() else close() }
    }
}
