// OkHttp as restitch needs it, for sockets, event streams and fetches alike.

package dev.restitch.internal

import okhttp3.Dispatcher
import okhttp3.Headers
import okhttp3.OkHttpClient
import okhttp3.Request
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

/** Each socket or stream holds a thread and one of a dispatcher's few places, so none takes the app's. */
private val ownDispatcher: Dispatcher by lazy {
    Dispatcher(Threads()).apply {
        maxRequests = Int.MAX_VALUE
        maxRequestsPerHost = Int.MAX_VALUE
    }
}

private val defaultClient: OkHttpClient by lazy(::OkHttpClient)

/** The core keeps every deadline, and decides which credentials may follow a redirect. */
internal fun clientFrom(lent: OkHttpClient?): OkHttpClient = (lent ?: defaultClient).newBuilder()
    .dispatcher(ownDispatcher)
    .connectTimeout(0, TimeUnit.SECONDS)
    .writeTimeout(0, TimeUnit.SECONDS)
    .readTimeout(0, TimeUnit.SECONDS)
    .callTimeout(0, TimeUnit.SECONDS)
    .followRedirects(false)
    .build()

/** OkHttp takes a value that is not ASCII only unchecked, so the check is here. */
internal fun requestTo(url: String, headers: Map<String, String>): Request.Builder {
    val fields = Headers.Builder()
    for ((name, value) in headers) {
        require(value.none { it < ' ' && it != '\t' }) { "the header $name holds a control character" }
        fields.removeAll(name).addUnsafeNonAscii(name, value)
    }
    return Request.Builder().url(url).headers(fields.build())
}
