// Stand-ins for what the manual uses of WorkManager, which is not on Maven Central.

package androidx.work

import android.content.Context

class WorkerParameters

abstract class CoroutineWorker(val applicationContext: Context, val parameters: WorkerParameters) {
    abstract suspend fun doWork(): Result

    class Result private constructor() {
        companion object {
            fun success() = Result()

            fun retry() = Result()
        }
    }
}
