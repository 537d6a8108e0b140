package dev.restitch

import dev.restitch.ffi.NativeRequest
import dev.restitch.internal.Link

/** The writes that were made with `outbox = true` and still wait. */
class Outbox internal constructor(private val link: Link) {
    /** Drops them all, and erases damaged ones. A call that waits for one throws [ErrorCode.CANCELLED]. */
    suspend fun clear() {
        link.request(NativeRequest.ClearOutbox)
    }
}
