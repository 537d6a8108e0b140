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

/** Where a socket that cannot pause is given up. The next one resumes after what was passed on. */
private const val MOST_QUEUED_BYTES = 16 shl 20

/** About what an entry of the queue weighs, so that empty frames and pings count too. */
private const val ENTRY_BYTES = 32

/** How the core is told of a message that could not be held. It skips one that keeps coming, with a gap. */
internal val FRAME_TOO_LARGE = CloseInfo(1009, "frame-too-large")

private class Frame(val bytes: ByteArray, val isBinary: Boolean = false) {
    /** Its length, with the top bit set if it is binary. */
    val head: Int get() = if (isBinary) bytes.size or Int.MIN_VALUE else bytes.size
}

/** Text that is not UTF-8, which is how the core is told of a binary message without its bytes. */
private val UNREAD_BINARY = Frame(byteArrayOf(-1))

/**
 * Passes one socket's news to the core, in order. A call with bytes costs as much as dozens of
 * frames, so those that arrive while the core is busy cross together. A message over
 * [mostBytes] crosses as an excerpt.
 */
internal class Inlet(private val link: Link, private val socket: UInt, private val mostBytes: Int) :
    SocketListener {
    private sealed interface News

    private class Frames(val frames: ArrayList<Frame> = ArrayList()) : News

    private class Change(val tell: () -> Unit) : News

    private val lock = Any()
    private val queue = ArrayDeque<News>()
    private var queuedFrames = 0
    private var queuedBytes = 0L
    private var flushing = false
    private var paused = false
    private var retired = false
    private var hasEnded = false

    /** Present while there is no room. */
    @Volatile private var gate: CompletableDeferred<Unit>? = null

    override val hasRoom: Boolean get() = gate == null

    override suspend fun awaitRoom() {
        while (true) (gate ?: return).await()
    }

    override fun onOpen(canPause: Boolean, canPing: Boolean) =
        post { link.core.socketOpened(socket, canPause, canPing) }

    override fun onText(text: String) = try {
        add(Frame(excerptOf(text).toByteArray()))
    } catch (_: OutOfMemoryError) {
        onClose(FRAME_TOO_LARGE)
    }

    /** The core refuses such a frame, and finds its id and date near the ends. Whole copies could fill the heap. */
    private fun excerptOf(text: String): String {
        val half = mostBytes / 2 + 1
        return if (text.length / 2 > half) text.take(half) + text.takeLast(half) else text
    }

    private fun excerptOf(bytes: ByteArray): ByteArray {
        val half = mostBytes / 2 + 1
        if (bytes.size / 2 <= half) return bytes.copyOf()
        return bytes.copyOf(half) + bytes.copyOfRange(bytes.size - half, bytes.size)
    }

    // It queues a copy, since a transport may use its array again.
    override fun onBinary(bytes: ByteArray) = try {
        add(Frame(excerptOf(bytes), isBinary = true))
    } catch (_: OutOfMemoryError) {
        onClose(FRAME_TOO_LARGE)
    }

    override fun onBinary() = add(UNREAD_BINARY)

    override fun onHeartbeat() = post { link.core.socketHeartbeat(socket) }

    override fun onClose(close: CloseInfo) = change { end(close) }

    override fun onClose(close: CloseInfo, headers: Map<String, String>) = change { end(close, headers) }

    override fun onFailure(cause: Throwable) = onClose(CloseInfo(reason = link.causes.note(cause)))

    fun pause(paused: Boolean) = change { this.paused = paused }

    fun retire() = change { retired = true }

    private fun post(tell: () -> Unit) = change { if (admit(0)) queue.add(Change(tell)) }

    private fun add(frame: Frame) = change {
        if (admit(frame.bytes.size)) {
            val last = (queue.lastOrNull() as? Frames)?.takeIf { it.frames.size < BACKLOG_FRAMES }
            (last ?: Frames().also(queue::add)).frames.add(frame)
            queuedFrames++
        }
    }

    private fun admit(bytes: Int): Boolean {
        if (queuedBytes >= MOST_QUEUED_BYTES) end(CloseInfo(reason = "messages came faster than they could be read"))
        if (!hasEnded) queuedBytes += ENTRY_BYTES + bytes
        return !hasEnded
    }

    private fun end(close: CloseInfo, headers: Map<String, String> = emptyMap()) {
        if (!hasEnded) queue.add(Change { tell(close, headers) })
        hasEnded = true
    }

    private fun tell(close: CloseInfo, headers: Map<String, String> = emptyMap()) {
        val named = headers.toHeaders()
        link.core.socketClosed(socket, close.code.toUShort(), close.reason, close.status?.toUShort(), named)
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
                    is Frames -> tell(news.frames)
                    is Change -> news.tell()
                }
            }
        }
    }

    /** The core ignores whatever follows the close, so no later frame can hide the lost ones. */
    private fun tell(frames: List<Frame>) = try {
        link.core.socketFrames(socket, pack(frames))
    } catch (_: OutOfMemoryError) {
        tell(if (frames.size == 1) FRAME_TOO_LARGE else CloseInfo(reason = "the heap is full"))
    }

    private fun pack(frames: List<Frame>): ByteArray {
        val batch = ByteBuffer.allocate(frames.sumOf { Int.SIZE_BYTES + it.bytes.size }).order(ByteOrder.LITTLE_ENDIAN)
        for (frame in frames) batch.putInt(frame.head).put(frame.bytes)
        return batch.array()
    }
}
