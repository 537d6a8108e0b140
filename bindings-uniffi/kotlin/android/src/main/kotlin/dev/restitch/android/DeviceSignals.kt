package dev.restitch.android

import android.app.Activity
import android.app.Application
import android.content.Context
import android.net.ConnectivityManager
import android.net.Network
import android.os.Bundle
import dev.restitch.DeviceSignal
import kotlinx.coroutines.channels.SendChannel
import kotlinx.coroutines.channels.awaitClose
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.callbackFlow

/** Network and foreground changes, for the `signals` option. It listens until the client closes. */
fun deviceSignals(context: Context): Flow<DeviceSignal> {
    val application = context.applicationContext as Application
    return callbackFlow {
        val connectivity = application.getSystemService(ConnectivityManager::class.java)
        val network = NetworkWatcher(channel)
        val screens = ScreenWatcher(channel)
        if (connectivity.activeNetwork == null) send(DeviceSignal.OFFLINE)
        connectivity.registerDefaultNetworkCallback(network)
        application.registerActivityLifecycleCallbacks(screens)
        awaitClose {
            application.unregisterActivityLifecycleCallbacks(screens)
            connectivity.unregisterNetworkCallback(network)
        }
    }
}

private class NetworkWatcher(private val signals: SendChannel<DeviceSignal>) : ConnectivityManager.NetworkCallback() {
    override fun onAvailable(network: Network) {
        signals.trySend(DeviceSignal.ONLINE)
    }

    override fun onLost(network: Network) {
        signals.trySend(DeviceSignal.OFFLINE)
    }
}

private class ScreenWatcher(private val signals: SendChannel<DeviceSignal>) : Application.ActivityLifecycleCallbacks {
    private var started = 0

    override fun onActivityStarted(activity: Activity) {
        if (started++ == 0) signals.trySend(DeviceSignal.FOREGROUND)
    }

    override fun onActivityStopped(activity: Activity) {
        // An activity may have started before the client did.
        started = maxOf(started - 1, 0)
        if (started == 0) signals.trySend(DeviceSignal.BACKGROUND)
    }

    override fun onActivityCreated(activity: Activity, state: Bundle?) = Unit

    override fun onActivityResumed(activity: Activity) = Unit

    override fun onActivityPaused(activity: Activity) = Unit

    override fun onActivitySaveInstanceState(activity: Activity, state: Bundle) = Unit

    override fun onActivityDestroyed(activity: Activity) = Unit
}
