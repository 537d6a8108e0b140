package chat

import androidx.lifecycle.ViewModel
import androidx.lifecycle.viewModelScope
import dev.restitch.ConnectionState
import dev.restitch.RestitchException
import dev.restitch.handle
import dev.restitch.nostr.EventTemplate
import dev.restitch.nostr.Filter
import dev.restitch.nostr.NostrApi
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.SharingStarted
import kotlinx.coroutines.flow.combine
import kotlinx.coroutines.flow.stateIn
import kotlinx.coroutines.launch

data class Message(val id: String, val text: String, val isQueued: Boolean)

data class ChatState(
    val messages: List<Message> = emptyList(),
    val isOnline: Boolean = false,
    val mayMissMessages: Boolean = false,
    val problem: String? = null,
)

fun roomFilter(room: String) = Filter(kinds = listOf(9), tags = mapOf("h" to listOf(room)), limit = 100)

class ChatViewModel(private val client: NostrApi, private val room: String) : ViewModel() {
    private val roomTag = listOf("h", room)
    private val history = client.list(roomFilter(room), viewModelScope) { name = "room $room" }
    private val outbox = client.outbox.state(viewModelScope)
    private val problem = MutableStateFlow<String?>(null)

    val state = combine(history, outbox, client.status, problem) { history, outbox, status, problem ->
        val sent = history.events.map { Message(it.id, it.content, isQueued = false) }
        val queued = outbox.filter { roomTag in it.event.tags }.map { Message(it.id, it.event.content, true) }
        ChatState(
            messages = (sent + queued).distinctBy { it.id },
            isOnline = status.state == ConnectionState.CONNECTED,
            mayMissMessages = history.gaps.isNotEmpty(),
            problem = history.error?.message ?: problem,
        )
    }.stateIn(viewModelScope, SharingStarted.WhileSubscribed(), ChatState())

    init {
        attempt { client.results().handle { if (it.result?.accepted != true) problem.value = "Not sent" } }
    }

    fun send(text: String) = attempt {
        val result = client.publish(EventTemplate(9, text, listOf(roomTag)), outbox = true)
        problem.value = if (result.accepted || result.queued) null else "Not sent"
    }

    private fun attempt(work: suspend () -> Unit) = viewModelScope.launch {
        try {
            work()
        } catch (error: RestitchException) {
            problem.value = error.message
        }
    }
}
