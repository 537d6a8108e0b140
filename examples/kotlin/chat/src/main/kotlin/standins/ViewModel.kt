// Stands in for AndroidX's ViewModel, so that the example builds on a plain JVM. An Android app leaves this file out.

package androidx.lifecycle

import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.SupervisorJob

abstract class ViewModel {
    internal val scope = CoroutineScope(SupervisorJob() + mainDispatcher())
}

val ViewModel.viewModelScope: CoroutineScope get() = scope

/** As in AndroidX, a JVM without a main dispatcher gets the default one. */
private fun mainDispatcher() = runCatching { Dispatchers.Main.immediate.also { it.isDispatchNeeded(it) } }
    .getOrDefault(Dispatchers.Default)
