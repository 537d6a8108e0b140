package checks

import org.junit.Assert.assertEquals
import org.junit.Assert.assertTrue
import org.junit.Rule
import org.junit.Test
import org.junit.rules.ExternalResource
import org.junit.rules.TemporaryFolder
import java.util.concurrent.CopyOnWriteArrayList

class ProgramsTest : Checks() {
    @get:Rule val folder = TemporaryFolder()

    private val programs = CopyOnWriteArrayList<Process>()

    /** A rule around the deadline, which leaves a test that is blocked in a read where it is. */
    @get:Rule(order = -2)
    val cleanup = object : ExternalResource() {
        override fun after() = programs.forEach(Process::destroyForcibly)
    }

    private fun start(vararg arguments: String): Process {
        val java = "${System.getProperty("java.home")}/bin/java"
        return ProcessBuilder(
            java,
            "-Xmx64m",
            "-cp",
            "target/test-classes:target/app/*",
            "checks.ProgramsKt",
            *arguments,
        )
            .redirectError(ProcessBuilder.Redirect.INHERIT).start().also(programs::add)
    }

    private fun assertSkipsWithAGap(megabytes: Int, name: String = "print") {
        val relay = Server("relay")
        val program = start(name, relay.url)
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

    @Test fun `a main that ends with use still makes its last commit`() {
        val marker = folder.newFile()
        assertEquals(0, start("take", Server("plant").publish(1).url, marker.path).waitFor())
        assertEquals("closed", marker.readText())
    }
}
