package chat

import androidx.lifecycle.viewModelScope
import dev.restitch.ConnectionState
import dev.restitch.ErrorCode
import dev.restitch.RestitchException
import dev.restitch.nostr.Signer
import dev.restitch.test.FakeNostrClient
import dev.restitch.test.nostrEvent
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.ExperimentalCoroutinesApi
import kotlinx.coroutines.Job
import kotlinx.coroutines.cancel
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.launch
import kotlinx.coroutines.test.StandardTestDispatcher
import kotlinx.coroutines.test.TestScope
import kotlinx.coroutines.test.advanceTimeBy
import kotlinx.coroutines.test.advanceUntilIdle
import kotlinx.coroutines.test.resetMain
import kotlinx.coroutines.test.runCurrent
import kotlinx.coroutines.test.runTest
import kotlinx.coroutines.test.setMain
import kotlinx.coroutines.withTimeout
import org.junit.After
import org.junit.Assert.assertEquals
import org.junit.Assert.assertNull
import org.junit.Assert.assertTrue
import org.junit.Before
import org.junit.Test
import org.junit.runner.RunWith
import org.junit.runners.Parameterized
import kotlin.time.Duration.Companion.seconds

/** Each test runs 100 times, to show that none depends on luck. */
@OptIn(ExperimentalCoroutinesApi::class)
@RunWith(Parameterized::class)
class ChatViewModelTest(@Suppress("unused") private val round: Int) {
    private val client = FakeNostrClient()
    private val model by lazy { ChatViewModel(client, "lobby") }
    private val shown get() = model.state.value.messages.map { it.text + if (it.isQueued) " (queued)" else "" }

    @Before fun useTestTime() = Dispatchers.setMain(StandardTestDispatcher())

    @After fun useRealTime() = Dispatchers.resetMain()

    private fun message(text: String, at: Long, room: String = "lobby") =
        nostrEvent(text, kind = 9, tags = listOf(listOf("h", room)), createdAt = at)

    private fun TestScope.show(): Job = backgroundScope.launch { model.state.collect {} }.also { runCurrent() }

    @Test fun `it shows its own room in order, and says what may be missing`() = runTest {
        show()
        client.emit(message("second", 2), message("elsewhere", 1, room = "other"), message("first", 1))
        client.emitGap(3, 4)
        advanceUntilIdle()
        assertEquals(listOf("first", "second"), shown)
        assertTrue(model.state.value.mayMissMessages)
    }

    @Test fun `a message waits while offline, and then shows once`() = runTest {
        client.setState(ConnectionState.RECONNECTING)
        show()
        model.send("hello")
        advanceUntilIdle()
        assertEquals(listOf("hello (queued)"), shown)
        client.setState(ConnectionState.CONNECTED)
        advanceUntilIdle()
        assertEquals(listOf("hello"), shown)
    }

    @Test fun `a queued message that the relay rejects is a problem`() = runTest {
        client.setState(ConnectionState.RECONNECTING)
        client.refuse = { "blocked" }
        show()
        model.send("hello")
        advanceUntilIdle()
        client.setState(ConnectionState.CONNECTED)
        advanceUntilIdle()
        assertEquals(ChatState(isOnline = true, problem = "Not sent"), model.state.value)
    }

    @Test fun `a rejected message is a problem only in its own room`() = runTest {
        client.setState(ConnectionState.RECONNECTING)
        client.refuse = { "blocked" }
        client.publish(message("hello", 1), outbox = true)
        val kitchen = ChatViewModel(client, "kitchen")
        backgroundScope.launch { kitchen.state.collect {} }
        client.setState(ConnectionState.CONNECTED)
        advanceUntilIdle()
        runCurrent()
        assertEquals(ChatState(isOnline = true), kitchen.state.value)
        show()
        assertEquals("Not sent", model.state.value.problem)
    }

    @Test fun `a message stays on the screen between the outbox and the list`() = runTest {
        client.setState(ConnectionState.RECONNECTING)
        show()
        model.send("hello")
        advanceUntilIdle()
        // A list that has failed does not get the message back.
        client.fail(RestitchException(ErrorCode.REFUSED, "try later"))
        client.setState(ConnectionState.CONNECTED)
        advanceUntilIdle()
        assertEquals(listOf("hello (queued)") to true, shown to model.state.value.canRetry)
        model.retry()
        advanceUntilIdle()
        assertEquals(listOf("hello") to null, shown to model.state.value.problem)
    }

    @Test fun `a hidden screen lets go of its subscription, and comes back whole`() = runTest {
        val screen = show()
        client.emit(message("before", 1))
        runCurrent()
        screen.cancel()
        advanceTimeBy(4.seconds)
        assertEquals(1, client.collectors)
        advanceTimeBy(2.seconds)
        assertEquals(0, client.collectors)
        client.emit(message("meanwhile", 2))
        show()
        assertEquals(listOf("before", "meanwhile"), shown)
    }

    @Test fun `a failed subscription is a problem and no crash`() = runTest {
        show()
        client.fail(RestitchException(ErrorCode.REFUSED, "members only"))
        assertEquals("members only", withTimeout(1.seconds) { model.state.first { it.problem != null } }.problem)
    }

    @Test fun `a message is sent though the screen closes while the signer runs`() = runTest {
        client.signer = Signer { template -> delay(10.seconds).let { message(template.content, 1) } }
        model.send("bye")
        advanceTimeBy(1.seconds)
        model.viewModelScope.cancel()
        advanceUntilIdle()
        assertEquals(listOf("bye"), client.published.map { it.content })
    }

    @Test fun `no native library is on the path`() {
        assertNull(javaClass.getResource("/com/sun/jna/Native.class"))
        assertTrue("restitch-jvm" !in System.getProperty("java.class.path"))
    }

    companion object {
        @JvmStatic @Parameterized.Parameters
        fun rounds() = (1..100).toList()
    }
}
