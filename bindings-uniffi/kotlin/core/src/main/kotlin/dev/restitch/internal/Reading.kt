// What happens on the thread that reads a WebSocket, of which OkHttp tells no listener.

package dev.restitch.internal

import java.io.FilterInputStream
import java.io.InputStream
import java.net.InetAddress
import java.net.Socket
import javax.net.SocketFactory

internal interface Reading {
    /** Bytes came from the network. Throwing an `IOException` fails the socket. */
    fun onBytes(count: Int)

    /** An `Error` has ended the reader. */
    fun onDeath(thrown: Throwable)
}

/** By thread, because OkHttp picks a socket's connection from a pool. */
internal val currentReading = ThreadLocal<Reading>()

/** OkHttp has no limit on a message, so its bytes are counted on their way in. */
internal object MeteredSockets : SocketFactory() {
    override fun createSocket(): Socket = object : Socket() {
        override fun getInputStream(): InputStream = Meter(super.getInputStream())
    }

    // OkHttp calls only the one above.
    override fun createSocket(host: String, port: Int): Socket = Socket(host, port)

    override fun createSocket(host: InetAddress, port: Int): Socket = Socket(host, port)

    override fun createSocket(host: String, port: Int, from: InetAddress, fromPort: Int): Socket =
        Socket(host, port, from, fromPort)

    override fun createSocket(host: InetAddress, port: Int, from: InetAddress, fromPort: Int): Socket =
        Socket(host, port, from, fromPort)
}

private class Meter(source: InputStream) : FilterInputStream(source) {
    override fun read(buffer: ByteArray, offset: Int, length: Int): Int =
        super.read(buffer, offset, length).also { if (it > 0) currentReading.get()?.onBytes(it) }
}
