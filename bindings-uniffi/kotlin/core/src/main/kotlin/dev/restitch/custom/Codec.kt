// The app's translation of a wire that is not JSON.

package dev.restitch.custom

import dev.restitch.ffi.NativeCodec
import dev.restitch.ffi.NativeMessage
import dev.restitch.internal.Causes
import dev.restitch.internal.json
import kotlinx.serialization.json.JsonElement

/** One WebSocket message. */
sealed interface SocketMessage {
    class Text(val text: String) : SocketMessage

    class Binary(val bytes: ByteArray) : SocketMessage
}

/** Translates between messages and a description's frames. It runs on any thread, and must not block. */
interface Codec {
    /** The frames in a message. A throw costs that message alone, with a gap. */
    fun decode(message: SocketMessage): List<JsonElement>

    /** After a throw, the frame is not sent. */
    fun encode(frame: JsonElement): SocketMessage
}

internal class AppCodec(private val codec: Codec, private val causes: Causes) : NativeCodec {
    override fun decode(message: NativeMessage): List<String> = causes.untyped {
        val received = when (message) {
            is NativeMessage.Text -> SocketMessage.Text(message.text)
            is NativeMessage.Binary -> SocketMessage.Binary(message.bytes)
        }
        codec.decode(received).map(JsonElement::toString)
    }

    override fun encode(frame: String): NativeMessage = causes.untyped {
        when (val message = codec.encode(json.parseToJsonElement(frame))) {
            is SocketMessage.Text -> NativeMessage.Text(message.text)
            is SocketMessage.Binary -> NativeMessage.Binary(message.bytes)
        }
    }
}
