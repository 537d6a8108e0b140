// Programs that stand for a phone app and for another of its processes.

package checks

import chat.ChatViewModel
import dev.restitch.ErrorCode
import dev.restitch.FileStore
import dev.restitch.RestitchException
import dev.restitch.RetryOptions
import dev.restitch.fileStore
import dev.restitch.nostr.EventTemplate
import dev.restitch.nostr.NostrClient
import dev.restitch.nostr.Signer
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.onEach
import kotlinx.coroutines.launch
import okhttp3.OkHttpClient
import java.io.File
import java.io.IOException
import java.util.concurrent.atomic.AtomicBoolean
import kotlin.system.exitProcess

/** Prints each state of the example's model. It starts offline, and reads `online`, `offline`, `stored` or a message. */
suspend fun chat(url: String, file: File): Unit = coroutineScope {
    val isOnline = AtomicBoolean()
    val client = NostrClient.connect(listOf(url)) {
        store = FileStore(file)
        signer = Signer(::sign)
        retry = RetryOptions(initialDelayMs = 10, maxDelayMs = 50)
        onError = {}
        httpClient = OkHttpClient.Builder().addInterceptor {
            if (isOnline.get()) it.proceed(it.request()) else throw IOException("offline")
        }.build()
    }
    val model = ChatViewModel(client, "lobby")
    launch(Dispatchers.Default) {
        model.state.collect { state ->
            val texts = state.messages.map { it.text + if (it.isQueued) "?" else "" }.sorted()
            println("${if (state.isOnline) "online" else "offline"} $texts${state.problem.orEmpty()}")
        }
    }
    var sending: Job? = null
    for (line in generateSequence(::readlnOrNull)) {
        when (line) {
            "online", "offline" -> isOnline.set(line == "online")
            "stored" -> sending?.join().also { println(line) }
            else -> sending = model.send(line)
        }
    }
    exitProcess(0)
}

/** Handles two events under the app's name and queues one. It keeps the file until its input ends. */
suspend fun takeOver(url: String, file: File) = openWhenFree(file).use { kept ->
    val client = NostrClient.connect(listOf(url)) { store = kept }
    val notes = client.items(NOTES) {
        name = "notes"
        journal = true
    }
    val taken = notes.onEach { it.ack() }.firstEvents(2).map { it.event.content }.sorted()
    client.pause()
    client.publish(sign(EventTemplate(1, "theirs")), outbox = true)
    println("took $taken and queued one")
    readlnOrNull()
    client.closeAndJoin()
}

private suspend fun openWhenFree(file: File): FileStore {
    while (true) {
        try {
            return fileStore(file)
        } catch (error: RestitchException) {
            if (error.code == ErrorCode.STORE_LOCKED) delay(20) else throw error
        }
    }
}
