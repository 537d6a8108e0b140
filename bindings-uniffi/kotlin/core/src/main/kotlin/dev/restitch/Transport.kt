package dev.restitch

/** Supplies WebSockets. No method of it or its sockets may block, and one that throws fails that connection. */
fun interface Transport {
    /**
     * Starts to connect. The listener may be called from any thread, even before this returns.
     * A redirect goes to [SocketListener.onClose] as any refusal does, and restitch follows it.
     */
    fun dial(target: DialTarget, listener: SocketListener): TransportSocket
}

/** Not a data class, so that a log line cannot print a token. */
class DialTarget(
    val url: String,
    val headers: Map<String, String>,
    val protocols: List<String>,
    /** It is false where the socket should not offer permessage-deflate. */
    val deflate: Boolean = true,
)

/** One connection of a [Transport]. */
interface TransportSocket {
    fun send(text: String)

    /** Called only for what a codec encodes as bytes. */
    fun send(bytes: ByteArray): Unit = throw UnsupportedOperationException("the transport cannot send binary messages")

    /** Called only if [SocketListener.onOpen] said that it can. The pong goes to [SocketListener.onHeartbeat]. */
    fun ping() = Unit

    /** Ends the connection without waiting for the server. It or [detach] follows every dial. */
    fun close()

    /** In place of [close] under `leaveOpen`: stop calling the listener, and stay open. */
    fun detach() = Unit
}

/** Hears what happens on one [TransportSocket]. None of its methods blocks. */
interface SocketListener {
    /** [canPause] promises that the socket reads nothing while [hasRoom] is false. */
    fun onOpen(canPause: Boolean = false, canPing: Boolean = false)

    fun onText(text: String)

    fun onBinary(bytes: ByteArray): Unit = onBinary()

    /** For a binary message whose bytes are not at hand. It counts as unreadable. */
    fun onBinary()

    /** A ping or pong arrived. */
    fun onHeartbeat()

    /** The dial failed or the connection ended. */
    fun onClose(close: CloseInfo)

    /** The same for a refused upgrade, with the response's headers for its `Retry-After` and `Location`. */
    fun onClose(close: CloseInfo, headers: Map<String, String>): Unit = onClose(close)

    /** The same for an exception, which becomes the `cause` of the error that the app sees. */
    fun onFailure(cause: Throwable): Unit = onClose(CloseInfo(reason = "$cause"))

    /** Whether more messages are wanted now. */
    val hasRoom: Boolean

    /** Returns once [hasRoom] is true, or the socket is no longer wanted. */
    suspend fun awaitRoom()
}
