package dev.restitch.custom

import dev.restitch.CatchUp
import dev.restitch.ConnectOptions
import dev.restitch.Keep
import dev.restitch.SubscribeOptions
import dev.restitch.ffi.NativeSubscribeOptions
import dev.restitch.internal.toNative
import kotlinx.serialization.Serializable
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonPrimitive

class CustomOptions internal constructor() : ConnectOptions() {
    /** For placeholders. Those from `credentials` come first. */
    var values: Map<String, JsonElement> = emptyMap()

    /** For every dial. */
    var headers: Map<String, String> = emptyMap()

    /** For a WebSocket whose messages are not JSON. */
    var codec: Codec? = null

    /** Fills a hole in a sequence with events shaped as frames. */
    var page: (suspend (PageRequest) -> List<JsonElement>)? = null

    /** For each awaited reply and page. */
    var timeoutMs: Long? = null
    var refreshTimeoutMs: Long? = null
}

/** The missing events lie strictly between [after] and [before]. */
@Serializable
data class PageRequest(val topic: String, val after: String, val before: String, val limit: Int)

class CustomSubscribeOptions internal constructor() : SubscribeOptions() {
    /** In place of the description's. */
    var catchUp: CatchUp? = null

    /** Where a first run starts, as an item's `cursor` spells it. The default is now. */
    var cursor: String? = null

    /** [Keep.LATEST] holds only the newest event of each topic for a slow app. */
    var keep: Keep? = null

    /** For the placeholders of its own frames and URLs. They come before all others. */
    var values: Map<String, JsonElement> = emptyMap()
}

internal fun CustomSubscribeOptions.toRecord(): NativeSubscribeOptions =
    toNative(catchUp = catchUp, keep = keep, cursor = cursor?.let { JsonPrimitive(it).toString() }, values = values)
