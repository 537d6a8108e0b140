package checks

import org.junit.Assert.assertEquals
import org.junit.Assert.assertTrue
import org.junit.Rule
import org.junit.Test
import org.junit.rules.TemporaryFolder
import java.io.BufferedReader

class ProgramsTest : Checks() {
    @get:Rule val folder = TemporaryFolder()

    @get:Rule(order = -2)
    val programs = Launcher()

    private val outputs = HashMap<Process, BufferedReader>()

    private fun assertSkipsWithAGap(megabytes: Int, name: String = "print") {
        val relay = Server("relay")
        val program = programs.start(name, relay.url)
        val lines = program.inputStream.bufferedReader()
        assertEquals("CaughtUp", lines.readLine())
        fun await(vararg expected: String) {
            val awaited = expected.toMutableSet()
            while (awaited.isNotEmpty()) awaited -= checkNotNull(lines.readLine()) { "it ended without $awaited" }
        }
        relay.publishLarge(megabytes shl 20)
        await("FRAME_TOO_LARGE", "Gap")
        // A frame that ends the socket shows no date, so its gap runs to the end of the current second.
        Thread.sleep(1100)
        relay.publish(1)
        await("0")
        assertTrue(program.isAlive)
    }

    @Test fun `a frame of 20 MB on a heap of 64 is a gap`() = assertSkipsWithAGap(20)

    @Test fun `a frame that is larger than the heap is a gap`() = assertSkipsWithAGap(70)

    @Test fun `an uncounted frame that cannot be decoded in the heap is a gap`() = assertSkipsWithAGap(
        35,
        "printUncounted",
    )

    @Test fun `the chat model shows its history and its queued message after a kill, and then each event once`() {
        val relay = Server("relay").apply { publishInRoom("a", "b") }
        val file = folder.root.resolve("chat.db").path
        val first = programs.start("chat", relay.url, file)
        first.type("online", expected = "online [a, b]")
        first.type("offline")
        relay.restart()
        first.type(expected = "offline [a, b]")
        first.type("mine", expected = "offline [a, b, mine?]")
        // The outbox lists a write a moment before its commit ends.
        first.type("stored", expected = "stored")
        first.destroyForcibly().waitFor()

        relay.publishInRoom("c", "d")
        val second = programs.start("chat", relay.url, file)
        second.type(expected = "offline [a, b, mine?]")
        val states = second.type("online", expected = "online [a, b, c, d, mine]")
        assertTrue("$states", states.map { it.filter(Char::isLetter) }.all { it.split("mine").size <= 2 })
        second.type("last", expected = "online [a, b, c, d, last, mine]")
    }

    /** Returns the lines up to the expected one. */
    private fun Process.type(line: String? = null, expected: String? = null): List<String> = buildList {
        line?.let { outputStream.apply { write("$it\n".toByteArray()) }.flush() }
        while (expected != null && lastOrNull() != expected) {
            add(checkNotNull(outputs.getOrPut(this@type) { inputStream.bufferedReader() }.readLine()) { "only $this" })
        }
    }

    @Test fun `a main that ends with use still makes its last commit`() {
        val marker = folder.newFile()
        assertEquals(0, programs.start("take", Server("plant").publish(1).url, marker.path).waitFor())
        assertEquals("closed", marker.readText())
    }
}
