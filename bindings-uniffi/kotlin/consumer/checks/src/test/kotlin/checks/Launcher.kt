package checks

import org.junit.rules.ExternalResource
import java.util.concurrent.CopyOnWriteArrayList

/** Starts the programs of Programs.kt. As a rule it goes around the deadline, which leaves a blocked read where it is. */
class Launcher : ExternalResource() {
    private val started = CopyOnWriteArrayList<Process>()

    fun start(vararg arguments: String): Process {
        val java = "${System.getProperty("java.home")}/bin/java"
        val classes = "target/test-classes:target/app/*"
        val options = listOf("-Xmx64m", "-XX:TieredStopAtLevel=1", "-Drestitch.checkout=$checkout", "-cp", classes)
        return ProcessBuilder(listOf(java) + options + "checks.ProgramsKt" + arguments)
            .redirectError(ProcessBuilder.Redirect.INHERIT).start().also(started::add)
    }

    override fun after() = started.forEach(Process::destroyForcibly)
}
