// The built-in descriptions, for `CustomClient.connect`. docs/protocols.md has a section for each.

internal import RestitchNative

extension JSONValue {
  /// Server-Sent Events. A topic is an event's name.
  public static func sse() -> JSONValue { JSONValue(preset: .sse) }

  /// A Durable Streams stream of JSON.
  public static func durableStreams() -> JSONValue { JSONValue(preset: .durableStreams) }

  /// Socket.IO. `path` is where the server listens, if that is not `/socket.io`.
  public static func socketIo(path: String? = nil) -> JSONValue {
    JSONValue(preset: .socketIo(path: path))
  }

  /// Centrifuge and Centrifugo. A topic is a channel.
  public static func centrifuge() -> JSONValue { JSONValue(preset: .centrifuge) }

  /// tRPC over a WebSocket. A topic is a procedure's path.
  public static func trpc() -> JSONValue { JSONValue(preset: .trpc) }

  /// graphql-ws. `cursor` points into a result's `data`, and `resumeWith` names the variable that
  /// takes it back.
  public static func graphqlWs(cursor: String? = nil, resumeWith: String? = nil) -> JSONValue {
    JSONValue(preset: .graphqlWs(cursor: cursor, resumeWith: resumeWith))
  }

  /// The core writes this JSON itself, so reading it cannot fail.
  private init(preset: NativePreset) {
    self = (try? fromJSON(presetJson(preset: preset)) as JSONValue) ?? .null
  }
}
