package checks

import dev.restitch.CatchUp
import dev.restitch.DialTarget
import dev.restitch.ErrorCode
import dev.restitch.Item
import dev.restitch.SocketListener
import dev.restitch.Transport
import dev.restitch.TransportSocket
import dev.restitch.custom.Codec
import dev.restitch.custom.CustomClient
import dev.restitch.custom.SocketMessage
import kotlinx.coroutines.flow.filter
import kotlinx.coroutines.flow.map
import kotlinx.coroutines.flow.take
import kotlinx.coroutines.flow.toList
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonPrimitive
import kotlinx.serialization.json.jsonObject
import org.junit.Assert.assertEquals
import org.junit.Assert.assertTrue
import org.junit.Test

/** The feed sends each write back, and that is an event. */
private val ECHO = """{
    "write": { "send": { "topic": "{topic}", "say": "{value}" } },
    "event": { "topic": "topic", "data": "say" }
}""".asJson().jsonObject

/** JSON with every bit flipped, which is not UTF-8. */
private object Flipped : Codec {
    private fun ByteArray.flipped() = ByteArray(size) { this[it].toInt().inv().toByte() }

    override fun decode(message: SocketMessage): List<JsonElement> {
        val text = (message as SocketMessage.Binary).bytes.flipped().decodeToString()
        check("unreadable" !in text) { "cannot read that" }
        return List(if ("twice" in text) 2 else 1) { text.asJson() }
    }

    override fun encode(frame: JsonElement): SocketMessage {
        check("unspeakable" !in "$frame") { "cannot say that" }
        return SocketMessage.Binary("$frame".encodeToByteArray().flipped())
    }
}

/** It knows only text, and tells of a binary message without its bytes. */
private object TextOnly : Transport {
    override fun dial(target: DialTarget, listener: SocketListener): TransportSocket {
        listener.onOpen()
        listener.onBinary()
        return object : TransportSocket {
            override fun send(text: String) = Unit

            override fun close() = Unit
        }
    }
}

class BinaryTest : Checks() {
    /** Writes the words, and returns the JSON of each event and the reason of each gap. */
    private suspend fun CustomClient.echoes(count: Int, vararg words: String): List<String> {
        val items = subscribe(LINE)
        connected()
        for (word in words) write("line", JsonPrimitive(word))
        return items.filter { it !is Item.CaughtUp }
            .map { if (it is Item.Gap) "${it.reason}" else (it as Item.Event).raw }.take(count).toList()
    }

    @Test fun `JSON in a binary message is read like text`() = test {
        assertEquals(listOf("\"é\""), custom(Feed().url, ECHO).echoes(1, "é"))
    }

    @Test fun `a codec translates both ways, and a message that it cannot read costs a gap`() = test {
        val items = custom(Feed().url, ECHO) { codec = Flipped }.echoes(4, "twice", "unreadable", "after")
        assertEquals(listOf("\"twice\"", "\"twice\"", "unreadable", "\"after\""), items)
        awaitReport(ErrorCode.BAD_FRAME, "cannot read that")
    }

    @Test fun `a frame that a codec cannot write is not sent, and the socket goes on`() = test {
        val client = custom(Feed().url, ECHO) { codec = Flipped }
        client.connected()
        val thrown = runCatching { client.write("line", JsonPrimitive("unspeakable")) }.exceptionOrNull()
        until({ "the codec's words among $reported" }) { "cannot say that" in "$thrown $reported" }
        assertEquals(listOf("\"after\""), client.echoes(1, "after"))
        assertEquals(0, client.stats().reconnects)
    }

    @Test fun `a transport that knows only text says what a codec lacks`() = test {
        val client = custom(NOWHERE, ECHO) {
            codec = Flipped
            transport = TextOnly
        }
        client.subscribe(LINE)
        awaitReport(ErrorCode.BAD_FRAME, "without the message's bytes")
        runCatching { client.write("line", JsonPrimitive(1)) }
        awaitReport(ErrorCode.HOST_FAILED, "cannot send binary messages")
    }

    @Test fun `catching up by snapshot needs a description that has one`() = test {
        val client = custom(Feed().url, ECHO)
        val error = assertFails(ErrorCode.INVALID_ARGUMENT) { client.subscribe(LINE) { catchUp = CatchUp.SNAPSHOT } }
        assertTrue(error.message, "snapshot" in error.message)
    }
}
