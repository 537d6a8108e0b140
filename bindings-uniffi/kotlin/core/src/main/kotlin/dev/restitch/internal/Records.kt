// The types that every protocol shares, to and from the core's records.

package dev.restitch.internal

import dev.restitch.CatchUp
import dev.restitch.CatchUpStatus
import dev.restitch.CloseInfo
import dev.restitch.ConnectOptions
import dev.restitch.Credentials
import dev.restitch.CredentialsRequest
import dev.restitch.GapReason
import dev.restitch.Keep
import dev.restitch.LogEntry
import dev.restitch.LoggedGap
import dev.restitch.RetryOptions
import dev.restitch.ServerStatus
import dev.restitch.Stats
import dev.restitch.Status
import dev.restitch.SubscribeOptions
import dev.restitch.SubscriptionServerStatus
import dev.restitch.SubscriptionStatus
import dev.restitch.WaitingFor
import dev.restitch.WatchdogOptions
import dev.restitch.ffi.NativeAck
import dev.restitch.ffi.NativeBufferOptions
import dev.restitch.ffi.NativeCatchUp
import dev.restitch.ffi.NativeConnectOptions
import dev.restitch.ffi.NativeCredentials
import dev.restitch.ffi.NativeCredentialsRequest
import dev.restitch.ffi.NativeHeader
import dev.restitch.ffi.NativeKeep
import dev.restitch.ffi.NativeLogEntry
import dev.restitch.ffi.NativeRetryOptions
import dev.restitch.ffi.NativeRoute
import dev.restitch.ffi.NativeStats
import dev.restitch.ffi.NativeStatus
import dev.restitch.ffi.NativeSubscribeOptions
import dev.restitch.ffi.NativeSubscriptionStatus
import dev.restitch.ffi.NativeValue
import dev.restitch.ffi.NativeWatchdogOptions
import kotlinx.serialization.json.JsonElement
import java.time.Instant
import kotlin.enums.enumEntries
import kotlin.math.ceil
import kotlin.time.Duration
import kotlin.time.DurationUnit

/** A negative number wraps around, and the core refuses it by its field's name. */
internal fun Number.wide(): ULong = toLong().toULong()

/** A fraction rounds up, so that it does not become none. A negative time wraps around, as in [wide]. */
internal fun Duration.millis(): ULong = ceil(toDouble(DurationUnit.MILLISECONDS)).toLong().wide()

/** The generated enums and the public ones name their entries alike. */
internal inline fun <reified T : Enum<T>> Enum<*>.twin(): T = enumEntries<T>().first { it.name == name }

internal fun ConnectOptions.toNative() = NativeConnectOptions(
    retry = (retry ?: RetryOptions()).toNative(),
    watchdog = with(watchdog ?: WatchdogOptions()) {
        NativeWatchdogOptions(probeAfterMs?.wide(), probeTimeoutMs?.wide(), silenceMs?.wide())
    },
    buffer = NativeBufferOptions(buffer?.maxItems?.wide(), buffer?.maxBytes?.wide(), buffer?.pauseReads),
    dialTimeoutMs = dialTimeoutMs?.wide(),
    maxFrameBytes = maxFrameBytes?.wide(),
    maxRememberedIds = maxRememberedIds?.wide(),
    maxWaitingWrites = maxWaitingWrites?.wide(),
    commitIntervalMs = commitIntervalMs?.wide(),
    journal = journal == true,
    journalKeep = journalKeep?.wide(),
    leaveOpen = leaveOpen,
    hasCredentials = credentials != null,
    hasTransport = transport != null,
    logErrors = onError == null,
    hasLog = log != null,
)

private fun RetryOptions.toNative() = NativeRetryOptions(
    initialDelayMs = initialDelayMs?.wide(),
    multiplier = multiplier,
    maxDelayMs = maxDelayMs?.wide(),
    jitter = jitter,
    maxAttempts = maxAttempts?.wide(),
    restartSpreadMs = restartSpreadMs?.wide(),
    stableAfterMs = stableAfterMs?.wide(),
    seed = seed?.wide(),
)

/** The arguments are the options that only some protocols have. [cursor] is JSON. */
internal fun SubscribeOptions.toNative(
    relays: List<String>? = null,
    routes: List<NativeRoute>? = null,
    catchUp: CatchUp? = null,
    keep: Keep? = null,
    cursor: String? = null,
    values: Map<String, JsonElement> = emptyMap(),
) = NativeSubscribeOptions(
    name = name,
    start = start?.text,
    ack = ack?.twin<NativeAck>(),
    maxCatchUp = maxCatchUp?.takeUnless { it == Duration.INFINITE }?.millis(),
    journal = journal,
    relays = relays,
    routes = routes,
    catchUp = catchUp?.twin<NativeCatchUp>(),
    keep = keep?.twin<NativeKeep>(),
    cursor = cursor,
    values = values.toNative(),
)

internal fun Map<String, JsonElement>.toNative() = map { (name, value) -> NativeValue(name, value.toString()) }

internal fun Map<String, String>.toHeaders() = map { (name, value) -> NativeHeader(name, value) }

internal fun Credentials.toNative() = NativeCredentials(
    url = url,
    headers = headers.orEmpty().toHeaders(),
    protocols = protocols.orEmpty(),
    values = values.orEmpty().toNative(),
    expiresAt = expiresAt?.coerceIn(Instant.EPOCH, Instant.ofEpochMilli(Long.MAX_VALUE))?.toEpochMilli(),
)

internal fun NativeCredentialsRequest.toPublic() = CredentialsRequest(
    server = server,
    attempt = attempt.toInt(),
    lastClose = lastClose?.run { CloseInfo(code.toInt(), reason, status?.toInt()) },
)

internal fun NativeStatus.toPublic(causes: Causes) = Status(
    state = state.twin(),
    attempt = attempt.toInt(),
    nextRetryAt = nextRetryAt?.toLong(),
    lastError = lastError?.let(causes::exceptionOf),
    catchUp = with(catchUp) { CatchUpStatus(behind.toInt(), waiting.toInt(), throttled.toInt(), holes.toInt()) },
    servers = servers.map {
        val error = it.lastError?.let(causes::exceptionOf)
        ServerStatus(it.url, it.state.twin(), it.attempt.toInt(), it.nextRetryAt?.toLong(), error)
    },
)

internal fun NativeSubscriptionStatus.toPublic(causes: Causes) = SubscriptionStatus(
    phase = phase.twin(),
    waitingFor = waitingFor?.twin<WaitingFor>(),
    lastError = lastError?.let(causes::exceptionOf),
    servers = servers.map {
        val error = it.lastError?.let(causes::exceptionOf)
        SubscriptionServerStatus(it.url, it.phase.twin(), it.waitingFor?.twin<WaitingFor>(), error)
    },
)

internal fun NativeLogEntry.toPublic(causes: Causes) = LogEntry(
    type = kind.twin(),
    at = Instant.ofEpochMilli(at.toLong()),
    server = server,
    subscription = subscription,
    request = request,
    id = id,
    count = count?.toLong(),
    gap = gap?.run { LoggedGap(from, to, GapReason(reason), suspected, server, topic) },
    error = fault?.let(causes::exceptionOf),
)

internal fun NativeStats.toPublic() = Stats(
    reconnects = reconnects.toLong(),
    events = events.toLong(),
    duplicates = duplicates.toLong(),
    gaps = gaps.toLong(),
    pagesRead = pagesRead.toLong(),
    pagesShared = pagesShared.toLong(),
    badFrames = badFrames.toLong(),
    badEvents = badEvents.toLong(),
    lagMs = lagMs.toLong(),
    buffered = buffered.toLong(),
    bufferedBytes = bufferedBytes.toLong(),
    rememberedIds = rememberedIds.toLong(),
    lastCommitAt = lastCommitAt?.toLong(),
)
