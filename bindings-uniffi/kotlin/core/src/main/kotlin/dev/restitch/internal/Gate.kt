package dev.restitch.internal

import kotlinx.coroutines.CompletableDeferred
import java.util.concurrent.CountDownLatch

/** Holds back, in order, what is asked of a client before its core exists. */
internal class Gate(private val opener: Thread) {
    private val opened = CompletableDeferred<Unit>()
    private val latch = CountDownLatch(1)

    /** Null once it is open. */
    private var waiting: ArrayDeque<() -> Unit>? = ArrayDeque()

    /** Runs the action now if it is open, and otherwise on the opener's thread. */
    fun pass(action: () -> Unit) {
        if (synchronized(this) { waiting?.add(action) } == null) action()
    }

    suspend fun await() = opened.await()

    /** A transport that calls the client from its first `dial` is on the opener's thread already. */
    fun block() {
        if (Thread.currentThread() !== opener) latch.await()
    }

    fun open(onFailure: (Throwable) -> Unit) {
        while (true) {
            val action = synchronized(this) { waiting?.removeFirstOrNull().also { if (it == null) waiting = null } }
            runCatching(action ?: break).onFailure(onFailure)
        }
        latch.countDown()
        opened.complete(Unit)
    }
}
