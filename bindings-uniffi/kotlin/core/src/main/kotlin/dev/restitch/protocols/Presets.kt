// The built-in descriptions, for `CustomClient.connect`. docs/protocols.md has a section for each.

package dev.restitch.protocols

import dev.restitch.ffi.NativePreset
import dev.restitch.ffi.presetJson
import dev.restitch.internal.json
import dev.restitch.internal.typed
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonObject

/** Server-Sent Events. A topic is an event's name. */
fun sse(): JsonObject = descriptionOf(NativePreset.Sse)

/** A Durable Streams stream of JSON. */
fun durableStreams(): JsonObject = descriptionOf(NativePreset.DurableStreams)

/** Socket.IO. [path] is where the server listens, if that is not `/socket.io`. */
fun socketIo(path: String? = null): JsonObject = descriptionOf(NativePreset.SocketIo(path))

/** Centrifuge and Centrifugo. A topic is a channel. */
fun centrifuge(): JsonObject = descriptionOf(NativePreset.Centrifuge)

/** tRPC over a WebSocket. A topic is a procedure's path. */
fun trpc(): JsonObject = descriptionOf(NativePreset.Trpc)

/** graphql-ws. [cursor] points into a result's `data`, and [resumeWith] names the variable that takes it back. */
fun graphqlWs(cursor: String? = null, resumeWith: String? = null): JsonObject =
    descriptionOf(NativePreset.GraphqlWs(cursor, resumeWith))

/** It is read on first use, which for `connect` is off the caller's thread, since that loads the native library. */
private fun descriptionOf(preset: NativePreset) = JsonObject(
    object : AbstractMap<String, JsonElement>() {
        override val entries by lazy { json.decodeFromString<JsonObject>(typed { presetJson(preset) }).entries }
    },
)
