package dev.restitch

import kotlin.time.Duration
import kotlin.time.Duration.Companion.seconds

/** What a client does between [DeviceSignal.BACKGROUND] and [DeviceSignal.FOREGROUND]. */
class BackgroundPolicy private constructor(internal val grace: Duration?) {
    companion object {
        /** For an app that works on in a foreground service. */
        val STAY_CONNECTED: BackgroundPolicy = BackgroundPolicy(grace = null)
        internal val DEFAULT = pauseAfter(5.seconds)

        /** After [grace] the client disconnects, commits and unlocks its file. It resumes in the foreground. */
        fun pauseAfter(grace: Duration): BackgroundPolicy {
            if (!grace.isNegative()) return BackgroundPolicy(grace)
            throw RestitchException(ErrorCode.INVALID_ARGUMENT, "grace must not be negative", "grace")
        }
    }
}

/** How far a sync came before its time was up. */
data class SyncResult(
    /** Every open subscription has had all that its servers had, and no server was out of reach. */
    val caughtUp: Boolean,
    /** How many writes still wait in the outbox. */
    val unsent: Int,
)
