package checks

import dev.restitch.ErrorCode
import dev.restitch.RestitchException
import dev.restitch.nostr.AuthPolicy
import dev.restitch.nostr.EventTemplate
import dev.restitch.nostr.NostrOptions
import dev.restitch.nostr.Signer
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.launch
import org.junit.Assert.assertEquals
import org.junit.Assert.assertTrue
import org.junit.Test
import java.util.concurrent.CopyOnWriteArrayList

class AuthTest : Checks() {
    private val signed = CopyOnWriteArrayList<Int>()
    private val keys = Signer { sign(it).also { event -> signed += event.kind } }

    /** A client whose relay has offered a challenge, and then served a public read. */
    private suspend fun challenged(options: NostrOptions.() -> Unit) {
        val relay = InstantRelay()
        val client = nostr(NOWHERE) {
            transport = relay
            signer = keys
            options()
        }
        client.connected()
        relay.latest.onText("""["AUTH","challenge"]""")
        client.subscribe(NOTES).first()
    }

    @Test fun `a challenge alone is answered only under the eager policy`() = test {
        challenged {}
        challenged { auth = AuthPolicy.ON_DEMAND }
        challenged { auth = AuthPolicy.NEVER }
        assertEquals(emptyList<Int>(), signed)
        launch { challenged { auth = AuthPolicy.EAGER } }
        until { signed == listOf(22242) }
    }

    @Test fun `a function chooses the policy of each relay`() = test {
        val asked = CopyOnWriteArrayList<String>()
        launch { challenged { auth { relay -> AuthPolicy.EAGER.also { asked += relay } } } }
        until { signed == listOf(22242) }
        assertEquals(setOf(NOWHERE), asked.toSet())
    }

    @Test fun `a signer that is set later signs and answers AUTH, until it is removed`() = test {
        val client = nostr(Server("private").publish(1).url).apply { connected() }
        client.setSigner(keys)
        assertEquals("0", client.subscribe(NOTES).firstEvents(1).single().event.content)
        assertTrue(client.publish(EventTemplate(1)).accepted)
        client.setSigner(null)
        assertTrue(runCatching { client.publish(EventTemplate(1)) }.exceptionOrNull() is RestitchException)
        assertEquals(listOf(22242, 1), signed)
        client.closeAndJoin()
        assertFails(ErrorCode.CLOSED) { client.setSigner(keys) }
    }
}
