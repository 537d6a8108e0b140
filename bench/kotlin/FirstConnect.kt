// How long the first `connect` of a process keeps its caller.

package bench

import dev.restitch.FileStore
import dev.restitch.nostr.NostrClient
import kotlinx.coroutines.runBlocking
import java.io.File
import java.net.InetAddress
import java.net.ServerSocket
import java.nio.file.Files

private const val PROCESSES = 9

/** Prints the microseconds on the caller's thread, and those until the client is ready. */
private fun measure(file: File) = runBlocking {
    val relays = ServerSocket(0, 1, InetAddress.getLoopbackAddress()).use { listOf("ws://127.0.0.1:${it.localPort}") }
    val started = System.nanoTime()
    val client = NostrClient.connect(relays) {
        store = FileStore(file)
        onError = {}
    }
    val returned = System.nanoTime()
    client.pause()
    println("${(returned - started) / 1000} ${(System.nanoTime() - started) / 1000}")
    client.closeAndJoin()
}

fun main(args: Array<String>) = measure(File(args[0]))

fun reportFirstConnect() {
    val folder = Files.createTempDirectory("restitch").toFile()
    val java = "${System.getProperty("java.home")}/bin/java"
    val rows = List(PROCESSES) {
        ProcessBuilder(java, "-cp", System.getProperty("java.class.path"), "bench.FirstConnectKt", "$folder/$it.db")
            .redirectError(ProcessBuilder.Redirect.INHERIT).start()
            .inputStream.bufferedReader().readText().trim().split(" ").map { micros -> micros.toDouble() / 1000 }
    }
    folder.deleteRecursively()
    println("\n| The first connect, in $PROCESSES new JVMs | Median | Highest |\n|---|---|---|")
    for ((column, name) in listOf("On the caller's thread", "Until the client is ready").withIndex()) {
        val times = rows.map { it[column] }.sorted()
        println("| %s | %.1f ms | %.1f ms |".format(name, times[times.size / 2], times.last()))
    }
}
