package dev.restitch.internal

import dev.restitch.CloseInfo
import dev.restitch.SocketListener
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.launch
import java.nio.ByteBuffer
import java.nio.ByteOrder

/** A pause takes effect up to two backlogs late, which must fit in the last eighth of the default buffer. */
private const val BACKLOG_FRAMES = 256
private const val BACKLOG_BYTES = 512 shl 10

/** Not UTF-8, which is how the core is told of a binary message. */
private val BINARY = byteArrayOf(-1)

/**
 * Passes one socket's news to the core, in order. A call with bytes costs as much as dozens of
 * frames, so those that arrive while the core is busy cross together.
 */
internal class Inlet(private val link: Link, private val socket: UInt, private val url: String) : SocketListener {
    private sealed interface News

    private class Frames(val frames: ArrayList<ByteArray> = ArrayList()) : News

    private class Change(val tell: () -> Unit) : News

    private val lock = Any()
    private val queue = ArrayDeque<News>()
    private var queuedFrames = 0
    private var queuedBytes = 0L
    private var flushing = false
    private var paused = false
    private var retired = false

    /** Present while there is no room. */
    @Volatile private var gate: CompletableDeferred<Unit>? = null

    override val hasRoom: Boolean get() = gate == null

    override suspend fun awaitRoom() {
        while (true) (gate ?: return).await()
    }

    override fun onOpen(canPause: Boolean, canPing: Boolean) =
        post { link.core.socketOpened(socket, canPause, canPing) }

    override fun onText(text: String) = add(text.toByteArray())

    override fun onBinary() = add(BINARY)

    override fun onHeartbeat() = post { link.core.socketHeartbeat(socket) }

    override fun onClose(close: CloseInfo) = post {
        link.core.socketClosed(socket, close.code.toUShort(), close.reason.without(url), close.status?.toUShort())
    }

    fun pause(paused: Boolean) = change { this.paused = paused }

    fun retire() = change { retired = true }

    private fun post(tell: () -> Unit) = change { queue.add(Change(tell)) }

    private fun add(frame: ByteArray) = change {
        (queue.lastOrNull() as? Frames ?: Frames().also(queue::add)).frames.add(frame)
        queuedFrames++
        queuedBytes += frame.size
    }

    /** Edits under the lock. Whatever follows from that may run the app's code, so it runs outside. */
    private inline fun change(edit: () -> Unit) {
        val opened: CompletableDeferred<Unit>?
        val mustFlush: Boolean
        synchronized(lock) {
            edit()
            if (retired) queue.clear()
            val isFull = !retired && (paused || queuedFrames >= BACKLOG_FRAMES || queuedBytes >= BACKLOG_BYTES)
            opened = gate.takeUnless { isFull }
            gate = if (isFull) gate ?: CompletableDeferred() else null
            mustFlush = !flushing && queue.isNotEmpty()
            if (mustFlush) flushing = true
        }
        opened?.complete(Unit)
        if (mustFlush) link.scope.launch { flush() }
    }

    private fun flush() {
        while (true) {
            var taken = emptyList<News>()
            change {
                taken = queue.toList()
                queue.clear()
                queuedFrames = 0
                queuedBytes = 0
                flushing = taken.isNotEmpty()
            }
            if (taken.isEmpty()) return
            for (news in taken) {
                when (news) {
                    is Frames -> link.core.socketFrames(socket, pack(news.frames))
                    is Change -> news.tell()
                }
            }
        }
    }

    private fun pack(frames: List<ByteArray>): ByteArray {
        val batch = ByteBuffer.allocate(frames.sumOf { Int.SIZE_BYTES + it.size }).order(ByteOrder.LITTLE_ENDIAN)
        for (frame in frames) batch.putInt(frame.size).put(frame)
        return batch.array()
    }
}
