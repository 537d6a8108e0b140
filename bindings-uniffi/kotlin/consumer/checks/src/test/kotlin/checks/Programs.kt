package checks

import dev.restitch.Ack
import dev.restitch.CustomStore
import dev.restitch.Item
import dev.restitch.custom.CustomClient
import dev.restitch.fileStore
import dev.restitch.nostr.Filter
import dev.restitch.nostr.NostrClient
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import okhttp3.OkHttpClient
import java.io.File
import java.net.InetAddress
import java.net.Socket
import java.util.concurrent.atomic.AtomicBoolean
import javax.net.SocketFactory
import kotlin.system.exitProcess

/** Whole programs for [ProgramsTest], each with a JVM of its own. */
fun main(args: Array<String>): Unit = runBlocking {
    val (program, url) = args
    when (program) {
        "print" -> printAll(url, okHttp = null)
        "printUncounted" -> printAll(url, OkHttpClient.Builder().socketFactory(PlainSockets).build())
        "chat" -> chat(url, File(args[2]))
        "takeOver" -> takeOver(url, File(args[2]))
        "probe" -> exitProcess(if (runCatching { fileStore(File(args[2])).close() }.isSuccess) 0 else 1)
        else -> takeOne(url, File(args[2]))
    }
}

private suspend fun printAll(url: String, okHttp: OkHttpClient?) = NostrClient.connect(listOf(url)) {
    httpClient = okHttp
    onError = { println(it.code) }
}.use { client ->
    client.subscribe(Filter(kinds = listOf(1))).collect { item ->
        println(if (item is Item.Event) item.event.content else item.javaClass.simpleName)
    }
}

private object PlainSockets : SocketFactory() {
    override fun createSocket() = Socket()

    override fun createSocket(host: String, port: Int) = error("unused")

    override fun createSocket(host: InetAddress, port: Int) = error("unused")

    override fun createSocket(host: String, port: Int, from: InetAddress, fromPort: Int) = error("unused")

    override fun createSocket(host: InetAddress, port: Int, from: InetAddress, fromPort: Int) = error("unused")
}

/** Its commit is slow, and its `main` returns without waiting for that. */
private suspend fun takeOne(url: String, marker: File) {
    val isClosing = AtomicBoolean()
    val slow = object : CustomStore {
        override suspend fun lock(name: String) = AutoCloseable { marker.writeText("closed") }.takeIf { "line" in name }
            ?: AutoCloseable {}

        override suspend fun load(prefix: String) = emptyMap<String, ByteArray>()

        override suspend fun commit(puts: Map<String, ByteArray>, deletes: List<String>) {
            if (isClosing.get()) delay(1000)
        }
    }
    CustomClient.connect(url, PLANT) { store = slow }.use { client ->
        val line = client.subscribe(listOf("line")) {
            name = "line"
            cursor = "0"
            ack = Ack.MANUAL
        }
        val first = CompletableDeferred<Item<*, *>>()
        CoroutineScope(Dispatchers.IO).launch { line.collect { first.complete(it) } }
        first.await().also { isClosing.set(true) }.ack()
    }
}
