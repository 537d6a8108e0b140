package bench

import okio.ByteString.Companion.encodeUtf8
import java.io.ByteArrayOutputStream
import java.io.Closeable
import java.io.DataOutputStream
import java.io.OutputStream
import java.net.InetAddress
import java.net.ServerSocket
import java.net.Socket
import kotlin.concurrent.thread

private const val ACCEPT_SUFFIX = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
private const val FINAL_TEXT_FRAME = 0x81
private const val TWO_BYTE_LENGTH = 126

/** Sends every WebSocket the same messages in one write. Like a real server, it leaves the CPU to the client. */
class RecordedServer(messages: List<String>) : Closeable {
    private val frames = ByteArrayOutputStream().apply { messages.forEach { writeFrame(it) } }.toByteArray()
    private val listener = ServerSocket(0, 1, InetAddress.getLoopbackAddress())
    val url = "ws://127.0.0.1:${listener.localPort}/subscribe"

    init {
        thread(isDaemon = true) {
            // The close ends this loop, and a client that hangs up ends its own thread.
            runCatching { while (true) listener.accept().let { thread(isDaemon = true) { runCatching { serve(it) } } } }
        }
    }

    private fun serve(socket: Socket) = socket.use {
        val request = socket.getInputStream().bufferedReader()
        val headers = generateSequence(request::readLine).takeWhile(String::isNotEmpty).toList()
        val key = headers.first { it.startsWith("Sec-WebSocket-Key:") }.substringAfter(" ")
        val accept = (key + ACCEPT_SUFFIX).encodeUtf8().sha1().base64()
        val answer = "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: $accept"
        socket.getOutputStream().apply { write("$answer\r\n\r\n".toByteArray()) }.write(frames)
        request.read()
    }

    override fun close() = listener.close()
}

private fun OutputStream.writeFrame(message: String) = with(DataOutputStream(this)) {
    val bytes = message.toByteArray()
    check(bytes.size in TWO_BYTE_LENGTH..0xffff) { "A message of ${bytes.size} bytes needs another header." }
    write(FINAL_TEXT_FRAME)
    write(TWO_BYTE_LENGTH)
    writeShort(bytes.size)
    write(bytes)
}
