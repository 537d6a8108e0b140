// Nostr's types, to and from the core's records.

package dev.restitch.nostr

import dev.restitch.ErrorCode
import dev.restitch.RestitchException
import dev.restitch.ffi.NativeAuth
import dev.restitch.ffi.NativeBackdating
import dev.restitch.ffi.NativeEventTemplate
import dev.restitch.ffi.NativeFilter
import dev.restitch.ffi.NativeFunction
import dev.restitch.ffi.NativeNostrFilter
import dev.restitch.ffi.NativeNostrOptions
import dev.restitch.ffi.NativeNostrPageRequest
import dev.restitch.ffi.NativeRelayLimits
import dev.restitch.ffi.NativeRelayResult
import dev.restitch.ffi.NativeRepairOptions
import dev.restitch.ffi.NativeRepairSource
import dev.restitch.ffi.NativeReply
import dev.restitch.ffi.NativeResponse
import dev.restitch.ffi.NativeResumeOptions
import dev.restitch.ffi.NativeRoute
import dev.restitch.ffi.NativeTag
import dev.restitch.ffi.NativeWaitingWrite
import dev.restitch.internal.Fetcher
import dev.restitch.internal.HostFunction
import dev.restitch.internal.json
import dev.restitch.internal.millis
import dev.restitch.internal.toNative
import dev.restitch.internal.twin
import dev.restitch.internal.wide
import kotlinx.serialization.json.jsonObject
import kotlinx.serialization.json.jsonPrimitive
import java.util.concurrent.atomic.AtomicReference
import kotlin.time.Duration

internal fun NostrOptions.toNative(relays: List<String>) = NativeNostrOptions(
    relays = relays,
    verify = verify,
    hasSigner = signer != null,
    auth = if (authOfRelay != null) NativeAuth.AskTheApp else auth?.let { NativeAuth.Policy(it.twin()) },
    resume = NativeResumeOptions(resume?.horizonSeconds?.wide(), resume?.backdating?.twin<NativeBackdating>()),
    repair = with(repair ?: RepairOptions()) {
        val from = source?.twin<NativeRepairSource>()
        NativeRepairOptions(from, page != null, pageSize?.wide(), timeoutMs?.wide(), reconcile)
    },
    audit = audit?.takeUnless { it == Duration.INFINITE }?.millis(),
    limits = with(limits ?: RelayLimits()) {
        NativeRelayLimits(maxSubscriptions?.wide(), maxFilters?.wide(), maxFrames?.wide(), frameWindowMs?.wide(), fetch)
    },
)

internal fun Filter.toNative() = NativeNostrFilter(
    ids = ids,
    authors = authors,
    kinds = kinds?.map { it.wide() },
    tags = tags.map { (name, values) -> NativeTag(name, values) },
    since = since?.wide(),
    until = until?.wide(),
    limit = limit?.wide(),
    search = search,
)

internal fun List<Filter>.toNative() = NativeFilter.Nostr(map(Filter::toNative))

internal fun NostrSubscribeOptions.toRecord() = toNative(relays, routes?.toRoutes(), catchUp, keep)

internal fun Map<String, Filter>.toRoutes() = map { (relay, filter) -> NativeRoute(relay, filter.toNative()) }

internal fun EventTemplate.toNative() = NativeEventTemplate(kind.wide(), createdAt.wide(), tags, content)

internal fun queryResultOf(response: NativeResponse): QueryResult = with((response as NativeResponse.Queried).v1) {
    QueryResult(events.map { json.decodeFromString<NostrEvent>(it) }, next, complete, unreachable, seenOn)
}

internal fun countResultOf(response: NativeResponse): CountResult = with((response as NativeResponse.Counted).v1) {
    val answers = relays.map { RelayCount(it.relay, it.status.twin(), it.count?.toLong(), it.approximate, it.message) }
    CountResult(count?.toLong(), answers)
}

private fun relayResultOf(result: NativeRelayResult) = RelayResult(result.relay, result.status.twin(), result.message)

internal fun waitingEventOf(write: NativeWaitingWrite): WaitingEvent = with(write) {
    val signed = json.decodeFromString<NostrEvent>(checkNotNull(event))
    WaitingEvent(id, queuedAt.toLong(), sent, signed, relays.orEmpty().map(::relayResultOf))
}

internal fun publishResultOf(response: NativeResponse): PublishResult {
    val result = (response as NativeResponse.Published).v1
    val relays = result.relays.map(::relayResultOf)
    return PublishResult(json.decodeFromString<NostrEvent>(result.event), result.accepted, result.queued, relays)
}

/** Why a publish that has returned normally is no success. */
internal fun refusalOf(response: NativeResponse): RestitchException? = with(publishResultOf(response)) {
    if (accepted || queued) return null
    val code = if (relays.any { it.status == PublishStatus.REJECTED }) ErrorCode.REFUSED else ErrorCode.OUTCOME_UNKNOWN
    val answers = relays.joinToString { "${it.relay} ${it.status} ${it.message}".trim() }
    RestitchException(code, "no relay has accepted event ${event.id}: $answers")
}

internal fun nostrFunctions(options: NostrOptions, signer: AtomicReference<Signer?>): HostFunction {
    val fetcher = Fetcher(options.httpClient)
    val chooseAuth = options.authOfRelay
    val page = options.repair?.page
    return { function ->
        when (function) {
            is NativeFunction.Fetch -> NativeReply.Text(fetcher.fetch(function.v1))
            is NativeFunction.Sign -> NativeReply.Text(json.encodeToString(sign(signer.get(), function.v1)))
            is NativeFunction.Auth -> NativeReply.AuthPolicy(checkNotNull(chooseAuth)(function.relay).twin())
            is NativeFunction.NostrPage -> textOf(checkNotNull(page)(pageRequestOf(function.v1)))
            else -> error("a Nostr client has no such function")
        }
    }
}

private suspend fun sign(signer: Signer?, template: NativeEventTemplate): NostrEvent = with(template) {
    if (signer == null) throw RestitchException(ErrorCode.AUTH_REQUIRED, "the signer has been removed")
    signer.signEvent(EventTemplate(kind.toInt(), content, tags, checkNotNull(createdAt).toLong()))
}

private fun textOf(events: List<NostrEvent>) = NativeReply.Text(json.encodeToString(events))

private fun pageRequestOf(request: NativeNostrPageRequest): PageRequest {
    val filter = json.parseToJsonElement(request.filter).jsonObject
    return PageRequest(request.relay, filterOf(filter), filter["before_id"]?.jsonPrimitive?.content)
}
