package dev.restitch.internal

import dev.restitch.CloseInfo
import dev.restitch.DialTarget
import dev.restitch.SocketListener
import dev.restitch.Transport
import dev.restitch.TransportSocket
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeoutOrNull
import okhttp3.OkHttpClient
import okhttp3.Response
import okhttp3.WebSocket
import okhttp3.WebSocketListener
import okio.ByteString
import okio.ByteString.Companion.toByteString
import okio.utf8Size
import java.io.IOException
import javax.net.SocketFactory

internal const val NORMAL_CLOSE = 1000
private const val CLOSE_GRACE_MS = 1000L
private const val LONGEST_BODY = 1000L
private const val READ_AHEAD_BYTES = 1L shl 20

/** OkHttp sends nothing more once this much waits, and a server that has stopped reading never hears why. */
private const val MOST_UNSENT_BYTES = 16L shl 20

internal class OkHttpTransport(lent: OkHttpClient?, maxFrameBytes: Int) : Transport {
    private val client = clientFrom(lent).let {
        if (it.socketFactory ==
            SocketFactory.getDefault()
        ) {
            it.newBuilder().socketFactory(MeteredSockets).build()
        } else {
            it
        }
    }

    /** OkHttp offers permessage-deflate on every socket, and has no option against that. */
    private val plainClient by lazy {
        client.newBuilder()
            .addInterceptor { it.proceed(it.request().newBuilder().removeHeader("Sec-WebSocket-Extensions").build()) }
            .build()
    }

    /** OkHttp holds a message twice while it decodes it, and the app needs room as well. */
    private val mostMessageBytes = maxOf(Runtime.getRuntime().maxMemory() / 3, maxFrameBytes + READ_AHEAD_BYTES)

    override fun dial(target: DialTarget, listener: SocketListener): TransportSocket {
        val request = requestTo(target.url, target.headers)
        if (target.protocols.isNotEmpty()) request.header("Sec-WebSocket-Protocol", target.protocols.joinToString())
        val dialer = if (target.deflate) client else plainClient
        return OkHttpSocket(listener, mostMessageBytes).apply { webSocket = dialer.newWebSocket(request.build(), this) }
    }
}

private class OkHttpSocket(private val listener: SocketListener, private val mostMessageBytes: Long) :
    WebSocketListener(),
    Reading,
    TransportSocket {
    @Volatile var webSocket: WebSocket? = null
    private val ended = Job()

    @Volatile private var isOpen = false

    /** Since the last message. Only the reader's thread touches it. */
    private var bytesRead = 0L

    override fun send(text: String) {
        if (webSocket?.send(text) == false) onUnsent(text.utf8Size())
    }

    override fun send(bytes: ByteArray) {
        if (webSocket?.send(bytes.toByteString()) == false) onUnsent(bytes.size.toLong())
    }

    // After any other refusal, a failure that says why is on its way.
    private fun onUnsent(size: Long) {
        if ((webSocket ?: return).queueSize() + size > MOST_UNSENT_BYTES) {
            listener.onClose(CloseInfo(reason = "more than 16 MiB waits to be sent"))
        }
    }

    override fun close() {
        val webSocket = webSocket ?: return
        if (!isOpen || !webSocket.close(NORMAL_CLOSE, null)) return webSocket.cancel()
        // OkHttp would wait a minute for a dead server's half of the handshake.
        CoroutineScope(Dispatchers.IO).launch {
            withTimeoutOrNull(CLOSE_GRACE_MS) { ended.join() } ?: webSocket.cancel()
        }
    }

    override fun onOpen(webSocket: WebSocket, response: Response) {
        isOpen = true
        currentReading.set(this)
        listener.onOpen(canPause = true)
    }

    override fun onBytes(count: Int) {
        bytesRead += count
        if (bytesRead <= mostMessageBytes) return
        listener.onClose(FRAME_TOO_LARGE)
        throw IOException("the message is too large for the heap")
    }

    /** A compressed message, or one on the app's own kind of socket, is not counted in time. */
    override fun onDeath(thrown: Throwable) {
        // OkHttp has ended the connection, and its socket still holds what it had read.
        webSocket = null
        if (thrown is OutOfMemoryError) listener.onClose(FRAME_TOO_LARGE) else listener.onFailure(thrown)
    }

    override fun onMessage(webSocket: WebSocket, text: String) {
        bytesRead = 0
        listener.onText(text)
        holdWhileFull()
    }

    override fun onMessage(webSocket: WebSocket, bytes: ByteString) {
        bytesRead = 0
        listener.onBinary(bytes.toByteArray())
        holdWhileFull()
    }

    /** OkHttp reads the next message only when its listener returns. */
    private fun holdWhileFull() {
        if (!listener.hasRoom) runBlocking { listener.awaitRoom() }
    }

    override fun onClosing(webSocket: WebSocket, code: Int, reason: String) = listener.onClose(CloseInfo(code, reason))

    override fun onClosed(webSocket: WebSocket, code: Int, reason: String) {
        ended.complete()
    }

    override fun onFailure(webSocket: WebSocket, t: Throwable, response: Response?) {
        ended.complete()
        val refusal = response?.takeIf { it.code != 101 } ?: return listener.onFailure(t)
        val body = runCatching { refusal.peekBody(LONGEST_BODY).string() }.getOrNull()
        listener.onClose(CloseInfo(reason = body ?: t.describe(), status = refusal.code), refusal.headers.toMap())
    }
}
