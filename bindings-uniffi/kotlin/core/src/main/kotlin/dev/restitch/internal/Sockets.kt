package dev.restitch.internal

import dev.restitch.ConnectOptions
import dev.restitch.DialTarget
import dev.restitch.Transport
import dev.restitch.TransportSocket
import dev.restitch.ffi.NativeHeader
import dev.restitch.ffi.NativeTransport
import java.util.concurrent.ConcurrentHashMap

private const val DEFAULT_MAX_FRAME_BYTES = 4 shl 20

/** Carries the core's socket actions to a [Transport], or to an [EventStream]. */
internal class Sockets(private val link: Link, options: ConnectOptions, hasCodec: Boolean) : NativeTransport {
    private val maxFrameBytes = options.maxFrameBytes ?: DEFAULT_MAX_FRAME_BYTES

    /** A codec can read only a whole message. */
    private val mostBytes = if (hasCodec) Int.MAX_VALUE else maxFrameBytes
    private val httpClient = options.httpClient
    private val transport: Transport = options.transport ?: OkHttpTransport(httpClient, maxFrameBytes)
    private val leaveOpen = options.leaveOpen
    private val inlets = ConcurrentHashMap<UInt, Inlet>()
    private val sockets = ConcurrentHashMap<UInt, TransportSocket>()
    private val streams = ConcurrentHashMap<UInt, EventStream>()

    override fun dial(
        socket: UInt,
        url: String,
        headers: List<NativeHeader>,
        protocols: List<String>,
        deflate: Boolean,
    ) {
        val inlet = Inlet(link, socket, mostBytes).also { inlets[socket] = it }
        val target = DialTarget(url, headers.associate { it.name to it.value }, protocols, deflate)
        link.causes.untyped { sockets[socket] = transport.dial(target, inlet) }
    }

    override fun openStream(socket: UInt, url: String, headers: List<NativeHeader>): Unit = link.causes.untyped {
        val request = requestTo(url, headers.associate { it.name to it.value }).build()
        EventStream(link.core, link.causes, socket, httpClient, request).also { streams[socket] = it }.start()
    }

    override fun send(socket: UInt, text: String): Unit = link.causes.untyped { sockets[socket]?.send(text) }

    override fun sendBytes(socket: UInt, bytes: ByteArray): Unit = link.causes.untyped { sockets[socket]?.send(bytes) }

    override fun ping(socket: UInt): Unit = link.causes.untyped { sockets[socket]?.ping() }

    override fun pauseReads(socket: UInt, paused: Boolean) {
        inlets[socket]?.pause(paused)
        streams[socket]?.pause(paused)
    }

    override fun hangUp(socket: UInt): Unit = link.causes.untyped {
        streams.remove(socket)?.close()
        inlets.remove(socket)?.retire()
        sockets.remove(socket)?.run { if (leaveOpen) detach() else close() }
    }
}
