package checks

import org.junit.Assert.assertEquals
import org.junit.Assert.assertTrue
import org.junit.Test

class ExampleTest : Checks() {
    private fun start(argument: String): Process {
        val java = "${System.getProperty("java.home")}/bin/java"
        return ProcessBuilder(java, "-cp", "../example/target/classes:target/app/*", "NotesKt", argument).start()
    }

    @Test fun `it prints each note once across a restart`() {
        val relay = Server("relay").publish(2)
        val example = start(relay.url)
        try {
            val lines = example.inputStream.bufferedReader()
            fun untilCaughtUp() = generateSequence(lines::readLine).takeWhile { it != "-- caught up" }.toList().sorted()
            assertEquals(listOf("0", "1"), untilCaughtUp())
            relay.restart()
            relay.publish(2)
            val later = generateSequence(lines::readLine).filter { it != "-- caught up" }.take(2)
            assertEquals(listOf("2", "3"), later.toList().sorted())
        } finally {
            example.destroy()
        }
    }

    @Test fun `the manual shows the chat model as it is`() {
        val model = checkout.resolve("examples/kotlin/chat/src/main/kotlin/chat/ChatViewModel.kt").readText()
        assertTrue(model.substring(model.indexOf("data class")) in checkout.resolve("docs/kotlin.md").readText())
    }

    @Test fun `it explains a wrong URL`() {
        val example = start("not a URL")
        assertTrue("relays[0]" in example.errorStream.bufferedReader().readText())
        assertEquals(2, example.waitFor())
    }
}
