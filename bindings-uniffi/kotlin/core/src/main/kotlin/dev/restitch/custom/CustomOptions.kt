package dev.restitch.custom

import dev.restitch.CatchUp
import dev.restitch.ConnectOptions
import dev.restitch.Keep
import dev.restitch.SubscribeOptions
import kotlinx.serialization.Serializable
import kotlinx.serialization.Transient
import kotlinx.serialization.json.JsonElement

@Serializable
class CustomOptions internal constructor() : ConnectOptions() {
    /** For placeholders. Those from `credentials` come first. */
    @Transient var values: Map<String, JsonElement> = emptyMap()

    /** For every dial. */
    @Transient var headers: Map<String, String> = emptyMap()

    /** For a WebSocket whose messages are not JSON. */
    @Transient var codec: Codec? = null

    /** Fills a hole in a sequence with events shaped as frames. */
    @Transient var page: (suspend (PageRequest) -> List<JsonElement>)? = null

    /** For each awaited reply and page. */
    var timeoutMs: Long? = null
    var refreshTimeoutMs: Long? = null
}

/** The missing events lie strictly between [after] and [before]. */
@Serializable
data class PageRequest(val topic: String, val after: String, val before: String, val limit: Int)

@Serializable
class CustomSubscribeOptions internal constructor() : SubscribeOptions() {
    /** In place of the description's. */
    var catchUp: CatchUp? = null

    /** Where a first run starts, as an item's `cursor` spells it. The default is now. */
    var cursor: String? = null

    /** [Keep.LATEST] holds only the newest event of each topic for a slow app. */
    var keep: Keep? = null

    /** For the placeholders of its own frames and URLs. They come before all others. */
    @Transient var values: Map<String, JsonElement> = emptyMap()
}
