package dev.restitch.internal

import dev.restitch.CloseInfo
import dev.restitch.ffi.NativeClient
import dev.restitch.ffi.NativeHeader
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.runBlocking
import okhttp3.Call
import okhttp3.Callback
import okhttp3.ConnectionPool
import okhttp3.OkHttpClient
import okhttp3.Request
import okhttp3.Response
import okio.Buffer
import java.io.IOException
import java.util.concurrent.TimeUnit

private const val CHUNK_BYTES = 64L shl 10

/** Passes one HTTP response to the core as it arrives. It pauses by blocking the thread that reads it. */
internal class EventStream(
    private val core: NativeClient,
    private val causes: Causes,
    private val socket: UInt,
    lent: OkHttpClient?,
    request: Request,
) : Callback {
    // With a pool of its own, a new stream cannot be put on the HTTP/2 connection that has just gone silent.
    private val call =
        clientFrom(lent).newBuilder().cache(null).connectionPool(ConnectionPool(0, 1, TimeUnit.SECONDS)).build()
            .newCall(request)
    private val isPaused = MutableStateFlow(false)

    fun start() = call.enqueue(this)

    fun pause(paused: Boolean) {
        isPaused.value = paused
    }

    fun close() {
        call.cancel()
        pause(false)
    }

    override fun onFailure(call: Call, e: IOException) = end(CloseInfo(reason = causes.note(e)))

    override fun onResponse(call: Call, response: Response) {
        val failure = runCatching { response.use(::read) }.exceptionOrNull()
        end(if (failure == null) CloseInfo(NORMAL_CLOSE) else CloseInfo(reason = causes.note(failure)))
    }

    private fun read(response: Response) {
        val headers = response.headers.map { (name, value) -> NativeHeader(name, value) }
        core.streamResponded(socket, response.code.toUShort(), headers, canPause = true)
        val body = response.body?.source() ?: return
        val chunk = Buffer()
        while (body.read(chunk, CHUNK_BYTES) >= 0) {
            waitOutPause()
            core.streamBytes(socket, chunk.readByteArray())
        }
    }

    private fun end(close: CloseInfo) {
        waitOutPause()
        core.socketClosed(socket, close.code.toUShort(), close.reason, null, emptyList())
    }

    private fun waitOutPause() {
        if (isPaused.value) runBlocking { isPaused.first { !it } }
    }
}
