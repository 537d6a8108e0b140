package dev.restitch.android

import android.app.Activity
import android.app.ActivityManager
import android.app.ActivityManager.RunningAppProcessInfo
import android.app.Application
import android.content.Context
import android.net.ConnectivityManager
import android.net.Network
import android.net.NetworkCapabilities
import android.os.Bundle
import dev.restitch.DeviceSignal
import kotlinx.coroutines.channels.awaitClose
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.callbackFlow

/** Network and foreground changes, for the `signals` option. It listens until the client closes. */
fun deviceSignals(context: Context): Flow<DeviceSignal> {
    val application = context.applicationContext as Application
    return callbackFlow {
        val connectivity = application.getSystemService(ConnectivityManager::class.java)
        val (network, screens) = DefaultNetwork { trySend(it) } to Screens(this) { trySend(it) }
        val (networkWatcher, screenWatcher) = NetworkWatcher(network) to ScreenWatcher(screens)
        if (connectivity.activeNetwork == null) network.onLost(null)
        // A process that was started for a job never shows an activity.
        screens.leaveUnless(::showsActivity)
        connectivity.registerDefaultNetworkCallback(networkWatcher)
        application.registerActivityLifecycleCallbacks(screenWatcher)
        awaitClose {
            application.unregisterActivityLifecycleCallbacks(screenWatcher)
            connectivity.unregisterNetworkCallback(networkWatcher)
        }
    }
}

private fun showsActivity(): Boolean {
    val importance = RunningAppProcessInfo().also(ActivityManager::getMyMemoryState).importance
    return importance == RunningAppProcessInfo.IMPORTANCE_FOREGROUND ||
        importance == RunningAppProcessInfo.IMPORTANCE_VISIBLE
}

private class NetworkWatcher(private val state: DefaultNetwork) : ConnectivityManager.NetworkCallback() {
    override fun onCapabilitiesChanged(network: Network, capabilities: NetworkCapabilities) =
        state.onCapabilities(network, capabilities.hasCapability(NetworkCapabilities.NET_CAPABILITY_VALIDATED))

    /** From Android 10 on this overrides a method, which Android 9's classes lack. */
    fun onBlockedStatusChanged(network: Network, blocked: Boolean) = state.onBlocked(network, blocked)

    override fun onLost(network: Network) = state.onLost(network)
}

private class ScreenWatcher(private val screens: Screens) : Application.ActivityLifecycleCallbacks {
    override fun onActivityStarted(activity: Activity) = screens.onShown(activity)

    // An activity may have started before the client did.
    override fun onActivityResumed(activity: Activity) = screens.onShown(activity)

    override fun onActivityStopped(activity: Activity) = screens.onHidden(activity, activity.isChangingConfigurations)

    override fun onActivityCreated(activity: Activity, state: Bundle?) = Unit

    override fun onActivityPaused(activity: Activity) = Unit

    override fun onActivitySaveInstanceState(activity: Activity, state: Bundle) = Unit

    override fun onActivityDestroyed(activity: Activity) = Unit
}
