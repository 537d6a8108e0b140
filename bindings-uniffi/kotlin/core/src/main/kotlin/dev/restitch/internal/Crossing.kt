// The JSON of events and values, and errors as they cross to and from the core.

package dev.restitch.internal

import dev.restitch.ErrorCode
import dev.restitch.RestitchException
import dev.restitch.ffi.NativeException
import dev.restitch.ffi.NativeFault
import kotlinx.coroutines.Deferred
import kotlinx.coroutines.ExperimentalCoroutinesApi
import kotlinx.serialization.KSerializer
import kotlinx.serialization.Serializable
import kotlinx.serialization.descriptors.SerialDescriptor
import kotlinx.serialization.encoding.Decoder
import kotlinx.serialization.encoding.Encoder
import kotlinx.serialization.json.Json

internal val json = Json {
    ignoreUnknownKeys = true
    explicitNulls = false
    encodeDefaults = true
}

private fun codeOf(text: String): ErrorCode = ErrorCode.entries.find { it.text == text } ?: ErrorCode.HOST_FAILED

internal fun NativeFault.toException(cause: Throwable? = null) =
    RestitchException(codeOf(code), message, field, server, cause)

internal fun Throwable.describe(): String = message?.takeIf { it.isNotBlank() } ?: toString()

internal fun hostFailed(thrown: Throwable) =
    RestitchException(ErrorCode.HOST_FAILED, "a callback threw: ${thrown.describe()}", cause = thrown)

/** Turns what the core throws, and a native library that cannot be loaded, into the public exception. */
internal inline fun <T> typed(call: () -> T): T = try {
    call()
} catch (error: NativeException.Failed) {
    throw error.fault.toException()
} catch (error: LinkageError) {
    val advice = "the native library did not load; depend on a restitch-jvm or restitch-android built for this machine"
    throw RestitchException(ErrorCode.HOST_FAILED, advice, cause = error)
}

/** Null if the client or the subscription has closed. */
internal inline fun <T> unlessClosed(call: () -> T): T? = try {
    call()
} catch (error: RestitchException) {
    if (error.code == ErrorCode.CLOSED) null else throw error
}

/** Hears the outcome without a coroutine, and so also after the client's scope has ended. */
@OptIn(ExperimentalCoroutinesApi::class)
internal fun <T> Deferred<T>.whenDone(listener: (Result<T>) -> Unit) {
    invokeOnCompletion { listener(runCatching { getCompleted() }) }
}

@Serializable
private class ErrorFields(val code: String, val message: String, val field: String? = null, val server: String? = null)

internal object ExceptionSerializer : KSerializer<RestitchException> {
    override val descriptor: SerialDescriptor = ErrorFields.serializer().descriptor

    override fun serialize(encoder: Encoder, value: RestitchException) {
        val fields = ErrorFields(value.code.text, value.message, value.field, value.server)
        encoder.encodeSerializableValue(ErrorFields.serializer(), fields)
    }

    override fun deserialize(decoder: Decoder): RestitchException {
        val fields = decoder.decodeSerializableValue(ErrorFields.serializer())
        return RestitchException(codeOf(fields.code), fields.message, fields.field, fields.server)
    }
}
