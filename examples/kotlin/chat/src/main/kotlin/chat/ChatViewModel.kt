package chat

import androidx.lifecycle.ViewModel
import androidx.lifecycle.viewModelScope
import dev.restitch.ConnectionState
import dev.restitch.Phase
import dev.restitch.RestitchException
import dev.restitch.nostr.EventTemplate
import dev.restitch.nostr.Filter
import dev.restitch.nostr.NostrApi
import dev.restitch.nostr.NostrEvent
import kotlinx.coroutines.ExperimentalCoroutinesApi
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.SharingStarted
import kotlinx.coroutines.flow.combine
import kotlinx.coroutines.flow.flatMapLatest
import kotlinx.coroutines.flow.stateIn
import kotlinx.coroutines.launch

data class Message(val id: String, val text: String, val isQueued: Boolean)

data class ChatState(
    val messages: List<Message> = emptyList(),
    val isOnline: Boolean = false,
    val mayMissMessages: Boolean = false,
    val canRetry: Boolean = false,
    val problem: String? = null,
)

fun roomFilter(room: String) = Filter(kinds = listOf(9), tags = mapOf("h" to listOf(room)), limit = 100)

@OptIn(ExperimentalCoroutinesApi::class)
class ChatViewModel(private val client: NostrApi, private val room: String) : ViewModel() {
    private val roomTag = listOf("h", room)
    private val lists = MutableStateFlow(openList())
    private val history = lists.flatMapLatest { it }
    private val outbox = client.outbox.state(viewModelScope)
    private val failed = MutableStateFlow(emptySet<String>())
    private val problem = MutableStateFlow<String?>(null)

    /** A message leaves the outbox a moment before a relay sends it back, so it waits here. */
    private var sending = emptyList<NostrEvent>()

    val state = combine(history, outbox, failed, client.status, problem) { history, outbox, failed, status, problem ->
        val done = failed + history.events.map { it.id }
        sending = (sending + outbox.map { it.event }).filter { roomTag in it.tags && it.id !in done }.distinct()
        ChatState(
            messages = history.events.map { Message(it.id, it.content, isQueued = false) } +
                sending.map { Message(it.id, it.content, isQueued = true) },
            isOnline = status.state == ConnectionState.CONNECTED,
            mayMissMessages = history.gaps.isNotEmpty(),
            canRetry = history.status.phase == Phase.FAILED,
            problem = history.error?.message ?: problem,
        )
    }.stateIn(viewModelScope, SharingStarted.WhileSubscribed(), ChatState())

    init {
        attempt {
            client.results().collect { item ->
                val result = item.result
                if (result?.accepted != true) {
                    // Unacknowledged, it waits for the screen of its own room.
                    if (result != null && roomTag !in result.event.tags) return@collect
                    showFailure(item.id)
                }
                item.ack()
            }
        }
    }

    fun send(text: String) = attempt {
        problem.value = null
        val result = client.publish(EventTemplate(9, text, listOf(roomTag)), outbox = true)
        if (!result.accepted && !result.queued) showFailure(result.event.id)
    }

    fun retry() {
        lists.value = openList()
    }

    private fun openList() = client.list(roomFilter(room), viewModelScope) { name = "room $room" }

    private fun showFailure(id: String) {
        failed.value += id
        problem.value = "Not sent"
    }

    private fun attempt(work: suspend () -> Unit) = viewModelScope.launch {
        try {
            work()
        } catch (error: RestitchException) {
            problem.value = error.message
        }
    }
}
