package dev.restitch

import dev.restitch.internal.ExceptionSerializer
import kotlinx.serialization.Serializable

/** Every error that restitch throws or reports. */
@Serializable(with = ExceptionSerializer::class)
class RestitchException(
    val code: ErrorCode,
    override val message: String,
    /** The path of the wrong argument, such as `filters[0].kinds`. */
    val field: String? = null,
    /** The server concerned. */
    val server: String? = null,
    cause: Throwable? = null,
) : RuntimeException(message, cause) {
    override fun toString(): String = "RestitchException(${code.text}): $message"
}

/** docs/errors.md says what each code means. Later releases may add codes. */
enum class ErrorCode {
    INVALID_ARGUMENT,
    INVALID_STATE,
    CLOSED,
    CANCELLED,
    TIMEOUT,
    NOT_CONNECTED,
    OUTCOME_UNKNOWN,
    CONNECTION_LOST,
    RETRIES_EXHAUSTED,
    CREDENTIALS_FAILED,
    REFUSED,
    SERVER_ERROR,
    AUTH_REQUIRED,
    AUTH_FAILED,
    BAD_FRAME,
    FRAME_TOO_LARGE,
    BAD_EVENT,
    DEDUPE_LIMIT,
    REPAIR_FAILED,
    HANDLER_FAILED,
    LIMIT_EXCEEDED,
    STORE_FAILED,
    STORE_CORRUPT,
    STORE_VERSION,
    STORE_LOCKED,
    HOST_FAILED,
    HANDLER_STALLED,
    ;

    /** The spelling that every language shares, such as `invalid-argument`. */
    val text: String = name.lowercase().replace('_', '-')
}
