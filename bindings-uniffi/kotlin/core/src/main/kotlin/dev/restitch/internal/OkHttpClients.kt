// OkHttp as restitch needs it, for sockets and fetches alike.

package dev.restitch.internal

import okhttp3.Dispatcher
import okhttp3.OkHttpClient
import java.util.concurrent.SynchronousQueue
import java.util.concurrent.ThreadPoolExecutor
import java.util.concurrent.TimeUnit

/** These threads end a second after their work, and never keep a JVM from exiting. */
private class Threads : ThreadPoolExecutor(0, Int.MAX_VALUE, 1, TimeUnit.SECONDS, SynchronousQueue(), ::daemon) {
    /** OkHttp fails a call whose interceptor throws, and then throws again, which would end an Android app. */
    override fun execute(command: Runnable) = super.execute {
        try {
            command.run()
        } catch (thrown: Throwable) {
            currentReading.get()?.onDeath(thrown)
        } finally {
            currentReading.remove()
        }
    }
}

private fun daemon(work: Runnable) = Thread(work, "restitch-okhttp").apply { isDaemon = true }

/** Each socket holds a thread and one of a dispatcher's 64 places, so none takes the app's. */
private val ownDispatcher: Dispatcher by lazy { Dispatcher(Threads()).apply { maxRequests = Int.MAX_VALUE } }

private val defaultClient: OkHttpClient by lazy(::OkHttpClient)

/** The core keeps every deadline, and decides which credentials may follow a redirect. */
internal fun clientFrom(lent: OkHttpClient?): OkHttpClient = (lent ?: defaultClient).newBuilder()
    .dispatcher(ownDispatcher)
    .readTimeout(0, TimeUnit.SECONDS)
    .callTimeout(0, TimeUnit.SECONDS)
    .followRedirects(false)
    .build()
