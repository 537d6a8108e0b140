// How what Android reports becomes signals. It uses nothing of Android, so that a JVM can test it.

package dev.restitch.android

import dev.restitch.DeviceSignal
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Job
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch

/** Time for the next activity to start, after a rotation or a move between screens. */
internal const val HANDOVER_MS = 700L

/** The app is in the background once no activity has been started for a moment. */
internal class Screens(private val scope: CoroutineScope, private val tell: (DeviceSignal) -> Unit) {
    private val started = HashSet<Any>()
    private var leaving: Job? = null
    private var last: DeviceSignal? = null

    @Synchronized fun onShown(screen: Any) {
        started += screen
        leaving?.cancel()
        change(DeviceSignal.FOREGROUND)
    }

    @Synchronized fun onHidden(screen: Any, isRotating: Boolean) {
        started -= screen
        if (!isRotating) leaveUnless { false }
    }

    /** [isVisible] answers for activities that started before anyone was listening. */
    @Synchronized fun leaveUnless(isVisible: () -> Boolean) {
        leaving?.cancel()
        leaving = scope.launch {
            delay(HANDOVER_MS)
            synchronized(this@Screens) { if (started.isEmpty() && !isVisible()) change(DeviceSignal.BACKGROUND) }
        }
    }

    private fun change(signal: DeviceSignal) {
        if (last != signal) tell(signal)
        last = signal
    }
}

/** The device is online while its default network is validated, and is not blocked for this app. */
internal class DefaultNetwork(private val tell: (DeviceSignal) -> Unit) {
    private var network: Any? = null
    private var isValidated = false
    private var isBlocked = false

    /** The network that was last said to work. */
    private var usable: Any? = null
    private var hasSpoken = false

    fun onCapabilities(network: Any, isValidated: Boolean) = change(network) { this.isValidated = isValidated }

    fun onBlocked(network: Any, isBlocked: Boolean) = change(network) { this.isBlocked = isBlocked }

    /** Null says that there is none at all. */
    @Synchronized fun onLost(network: Any?) {
        if (network == this.network) change(network = null) {}
    }

    @Synchronized private fun change(network: Any?, edit: () -> Unit) {
        if (network != this.network) {
            isValidated = false
            isBlocked = false
        }
        this.network = network
        edit()
        val now = network.takeIf { isValidated && !isBlocked }
        if (now != usable || !hasSpoken) tell(if (now == null) DeviceSignal.OFFLINE else DeviceSignal.ONLINE)
        usable = now
        hasSpoken = true
    }
}
