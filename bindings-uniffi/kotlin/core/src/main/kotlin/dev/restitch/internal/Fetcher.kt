package dev.restitch.internal

import dev.restitch.ffi.NativeHttpRequest
import kotlinx.coroutines.suspendCancellableCoroutine
import okhttp3.Call
import okhttp3.Callback
import okhttp3.OkHttpClient
import okhttp3.Request
import okhttp3.RequestBody.Companion.toRequestBody
import okhttp3.Response
import java.io.IOException
import kotlin.coroutines.resumeWithException

/** A page of 5,000 large events fits; a server that streams without end does not. */
private const val LONGEST_REPLY_BYTES = 64L shl 20

internal class HttpFailure(val status: Int, body: String) : IOException("HTTP $status $body")

/** The core's `fetch` function. */
internal class Fetcher(lent: OkHttpClient?) {
    private val client = clientFrom(lent)

    suspend fun fetch(wanted: NativeHttpRequest): String {
        val request = Request.Builder().url(wanted.url).method(wanted.method, wanted.body?.toRequestBody())
        for ((name, value) in wanted.headers) request.header(name, value)
        // A pooled connection would outlive the client.
        val call = client.newCall(request.header("Connection", "close").build())
        return suspendCancellableCoroutine { caller ->
            caller.invokeOnCancellation { call.cancel() }
            call.enqueue(
                object : Callback {
                    override fun onFailure(call: Call, e: IOException) = caller.resumeWithException(e)

                    override fun onResponse(call: Call, response: Response) =
                        caller.resumeWith(runCatching { response.use(::textOf) })
                },
            )
        }
    }

    private fun textOf(response: Response): String {
        val source = response.body?.source()
        if (source?.request(LONGEST_REPLY_BYTES + 1) == true) throw IOException("the reply is larger than 64 MiB")
        val text = source?.readUtf8().orEmpty()
        return if (response.isSuccessful) text else throw HttpFailure(response.code, text)
    }
}
