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
import okhttp3.Dispatcher
import okhttp3.OkHttpClient
import okhttp3.Request
import okhttp3.Response
import okhttp3.WebSocket
import okhttp3.WebSocketListener
import okio.ByteString
import java.util.concurrent.SynchronousQueue
import java.util.concurrent.ThreadPoolExecutor
import java.util.concurrent.TimeUnit

private const val NORMAL_CLOSE = 1000
private const val CLOSE_GRACE_MS = 1000L
private const val LONGEST_BODY = 1000L

/**
 * Each socket holds a thread and one of a dispatcher's 64 places, so none takes the app's. These
 * threads end a second after their work, and never keep a JVM from exiting.
 */
private val ownDispatcher: Dispatcher by lazy {
    val threads = ThreadPoolExecutor(0, Int.MAX_VALUE, 1, TimeUnit.SECONDS, SynchronousQueue()) { work ->
        Thread(work, "restitch-okhttp").apply { isDaemon = true }
    }
    Dispatcher(threads).apply { maxRequests = Int.MAX_VALUE }
}

private val defaultClient: OkHttpClient by lazy(::OkHttpClient)

/** The core keeps every deadline, so OkHttp's are turned off. */
internal fun builderFrom(lent: OkHttpClient?): OkHttpClient.Builder = (lent ?: defaultClient).newBuilder()
    .dispatcher(ownDispatcher)
    .readTimeout(0, TimeUnit.SECONDS)
    .callTimeout(0, TimeUnit.SECONDS)

internal class OkHttpTransport(lent: OkHttpClient?) : Transport {
    private val client = builderFrom(lent).build()

    override fun dial(target: DialTarget, listener: SocketListener): TransportSocket {
        val request = Request.Builder().url(target.url)
        for ((name, value) in target.headers) request.header(name, value)
        if (target.protocols.isNotEmpty()) request.header("Sec-WebSocket-Protocol", target.protocols.joinToString())
        return OkHttpSocket(listener).apply { webSocket = client.newWebSocket(request.build(), this) }
    }
}

private class OkHttpSocket(private val listener: SocketListener) :
    WebSocketListener(),
    TransportSocket {
    lateinit var webSocket: WebSocket
    private val ended = Job()

    @Volatile private var isOpen = false

    // When this returns false, a failure that says why is on its way.
    override fun send(text: String) {
        webSocket.send(text)
    }

    override fun close() {
        if (!isOpen || !webSocket.close(NORMAL_CLOSE, null)) return webSocket.cancel()
        // OkHttp would wait a minute for a dead server's half of the handshake.
        CoroutineScope(Dispatchers.IO).launch {
            withTimeoutOrNull(CLOSE_GRACE_MS) { ended.join() } ?: webSocket.cancel()
        }
    }

    override fun onOpen(webSocket: WebSocket, response: Response) {
        isOpen = true
        listener.onOpen(canPause = true)
    }

    override fun onMessage(webSocket: WebSocket, text: String) {
        listener.onText(text)
        holdWhileFull()
    }

    override fun onMessage(webSocket: WebSocket, bytes: ByteString) {
        listener.onBinary()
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
        val refusal = response?.takeIf { it.code != 101 }
        val body = refusal?.let { runCatching { it.peekBody(LONGEST_BODY).string() }.getOrNull() }
        listener.onClose(CloseInfo(reason = body ?: t.describe(), status = refusal?.code))
    }
}
