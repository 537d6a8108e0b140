package dev.restitch.internal

import dev.restitch.ErrorCode
import dev.restitch.RestitchException
import dev.restitch.ffi.NativeException
import dev.restitch.ffi.NativeFault

private const val MOST_KEPT = 32

/** The core quotes no more of a cause than this. */
private const val LONGEST_QUOTE = 300

/**
 * Gives an error back the exception that led to it, of which the core gets only the words. Words in
 * which the core has hidden a token no longer match, so that exception stays out of sight.
 */
internal class Causes {
    private val latest = ArrayDeque<Pair<String, Throwable>>()

    /** Returns the words for the core. */
    @Synchronized fun note(thrown: Throwable): String {
        if (latest.size == MOST_KEPT) latest.removeFirst()
        return thrown.describe().also { latest.addLast(it.take(LONGEST_QUOTE) to thrown) }
    }

    @Synchronized fun exceptionOf(fault: NativeFault): RestitchException =
        fault.toException(latest.findLast { (words) -> ": $words" in ": ${fault.message}" }?.second)

    inline fun <T> typed(call: () -> T): T = try {
        call()
    } catch (error: NativeException.Failed) {
        throw exceptionOf(error.fault)
    }

    /** For callbacks: the glue would send the core a whole stack trace as the message. */
    inline fun <T> untyped(callback: () -> T): T = try {
        callback()
    } catch (thrown: Throwable) {
        throw NativeException.Failed(NativeFault(ErrorCode.HOST_FAILED.text, note(thrown), null, null))
    }
}
