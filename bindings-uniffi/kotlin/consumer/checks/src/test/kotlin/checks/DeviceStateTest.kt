package checks

import dev.restitch.DeviceSignal
import dev.restitch.DeviceSignal.BACKGROUND
import dev.restitch.DeviceSignal.FOREGROUND
import dev.restitch.DeviceSignal.OFFLINE
import dev.restitch.DeviceSignal.ONLINE
import dev.restitch.android.DefaultNetwork
import dev.restitch.android.Screens
import kotlinx.coroutines.ExperimentalCoroutinesApi
import kotlinx.coroutines.test.advanceTimeBy
import kotlinx.coroutines.test.advanceUntilIdle
import kotlinx.coroutines.test.runTest
import org.junit.Assert.assertEquals
import org.junit.Test

/** Plays the callbacks that Android documents to a copy of the Android module's DeviceState.kt. */
@OptIn(ExperimentalCoroutinesApi::class)
class DeviceStateTest {
    private val signals = ArrayList<DeviceSignal>()

    @Test fun `neither a rotation nor a move between screens is the background`() = runTest {
        val screens = Screens(this, signals::add)
        screens.onShown("list")
        screens.onHidden("list", isRotating = true)
        advanceUntilIdle()
        screens.onShown("turned list")
        screens.onShown("chat")
        screens.onHidden("turned list", isRotating = false)
        advanceUntilIdle()
        screens.onHidden("chat", isRotating = false)
        advanceTimeBy(300)
        screens.onShown("settings")
        advanceUntilIdle()
        assertEquals(listOf(FOREGROUND), signals)
        screens.onHidden("settings", isRotating = false)
        advanceUntilIdle()
        screens.onShown("settings")
        assertEquals(listOf(FOREGROUND, BACKGROUND, FOREGROUND), signals)
    }

    @Test fun `a screen that started before the client does not count against the next`() = runTest {
        val screens = Screens(this, signals::add)
        screens.leaveUnless { true }
        advanceUntilIdle()
        screens.onShown("second")
        screens.onHidden("first", isRotating = false)
        advanceUntilIdle()
        assertEquals(listOf(FOREGROUND), signals)
    }

    @Test fun `a process without a screen is in the background`() = runTest {
        Screens(this, signals::add).leaveUnless { false }
        advanceUntilIdle()
        assertEquals(listOf(BACKGROUND), signals)
    }

    @Test fun `a network that is unvalidated or blocked is offline, and a new one is news`() {
        DefaultNetwork(signals::add).run {
            onCapabilities("wifi", isValidated = false)
            repeat(2) { onCapabilities("wifi", isValidated = true) }
            onBlocked("wifi", isBlocked = true)
            onBlocked("wifi", isBlocked = false)
            onCapabilities("mobile", isValidated = true)
            onLost("wifi")
            onLost("mobile")
        }
        assertEquals(listOf(OFFLINE, ONLINE, OFFLINE, ONLINE, ONLINE, OFFLINE), signals)
    }
}
