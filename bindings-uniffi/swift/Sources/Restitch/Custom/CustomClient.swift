import Foundation
internal import RestitchNative

/// A gap's bounds are text, so that no digit is lost.
public typealias CustomItem<Event: Decodable & Sendable> = Item<Event, String>

public struct CustomPageRequest: Hashable, Codable, Sendable {
  public let topic: String
  /// The missing events lie strictly between these two.
  public let after: String
  public let before: String
  public let limit: Int
}

public struct CallResult: Hashable, Codable, Sendable {
  public let id: String
  /// It waits in the outbox, and its final result will come through `results()`.
  public let queued: Bool
  /// Nil where no reply is described.
  public let reply: JSONValue?
  /// The reply's JSON, with every digit of its numbers.
  public let raw: String?

  /// Throws `badFrame` if the reply does not fit the type.
  public func reply<Reply: Decodable>(as type: Reply.Type) throws -> Reply {
    try fromJSON(raw ?? "null")
  }
}

extension CallResult {
  fileprivate init(_ response: NativeResponse) throws {
    guard case .called(let result) = response else { throw RestitchError.mismatch }
    let reply: JSONValue? = try fromJSON(result.reply ?? "null")
    self.init(id: result.id, queued: result.queued, reply: reply, raw: result.raw)
  }
}

/// A write or a call in the outbox.
public struct WaitingCall: Hashable, Codable, Sendable, Identifiable {
  public let id: String
  /// Unix milliseconds.
  public let queuedAt: Int64
  /// The server may have it already.
  public let sent: Bool
  /// `write`, or the name of one of the description's `calls`.
  public let name: String
  /// Those of a `write` are `topic` and `value`.
  public let values: [String: JSONValue]
}

extension WaitingCall {
  fileprivate init(_ write: NativeWaitingWrite) throws {
    self.init(
      id: write.id, queuedAt: Int64(clamping: write.queuedAt), sent: write.sent,
      name: write.name ?? "", values: try fromJSON(write.values ?? "{}"))
  }
}

public final class CustomClient: Client, @unchecked Sendable {
  public var outbox: Outbox<WaitingCall, CallResult> {
    Outbox(channel: channel, readWrite: { try .init($0) }, readResult: { try .init($0) })
  }

  /// Checks the description and returns, without waiting for the network.
  ///
  /// - Parameters:
  ///   - url: With `{topic}` or `{cursor}` in it, each topic gets a socket of its own.
  ///   - description: A preset such as `.sse()`, or your own JSON as docs/custom.md explains it.
  ///   - values: For placeholders. Those from `credentials` come first.
  ///   - headers: For every dial.
  ///   - codec: For a WebSocket whose messages are not JSON.
  ///   - timeoutMs: For each awaited reply and page.
  ///   - page: Fills a hole in a sequence with events shaped as frames.
  public static func connect(
    url: String, protocol description: JSONValue, values: [String: JSONValue]? = nil,
    headers: [String: String]? = nil, codec: (any Codec)? = nil,
    timeoutMs: Int? = nil, refreshTimeoutMs: Int? = nil, options: ConnectOptions = ConnectOptions(),
    page: (@Sendable (CustomPageRequest) async throws -> [JSONValue])? = nil
  ) throws -> CustomClient {
    let wire = NativeProtocol.custom(
      url: url, description: try toJSON(description, field: "protocol"),
      values: try nativeValues(values ?? [:]), headers: nativeHeaders(headers ?? [:]),
      timeoutMs: timeoutMs?.wide, refreshTimeoutMs: refreshTimeoutMs?.wide, hasPage: page != nil,
      codec: codec.map { AppCodec($0) })
    let channel = try Channel(wire, options: options) { function in
      guard case .customPage(let asked) = function, let page else { throw RestitchError.mismatch }
      let request = CustomPageRequest(
        topic: asked.topic, after: asked.after, before: asked.before, limit: Int(asked.limit))
      return .text(text: try toJSON(await page(request), field: "page"))
    }
    return CustomClient(channel)
  }

  /// With nil for the topics, it gets everything that the socket carries. `cursor` is where a first
  /// run starts, by default now. `values` fill the placeholders of its own frames and URLs. The
  /// other options are those of ``NostrClient``.
  public func subscribe<Event: Decodable & Sendable>(
    _ topics: [String]? = nil, event: Event.Type = JSONValue.self, name: String? = nil,
    start: Start? = nil, ack: Ack? = nil, maxCatchUp: Int? = nil,
    journal: Bool? = nil, catchUp: CatchUp? = nil, cursor: JSONValue? = nil,
    keep: Keep? = nil, values: [String: JSONValue]? = nil
  ) throws -> CustomSubscription<Event> {
    let options = subscribeOptions(
      name, start, ack, maxCatchUp, journal, catchUp: catchUp, keep: keep,
      cursorJSON: try cursor.map { try toJSON($0, field: "cursor") },
      values: try nativeValues(values ?? [:]))
    return try CustomSubscription(channel, filter: .custom(topics: topics), options: options)
  }

  /// Sends the description's `read` for a topic.
  public func read(_ topic: String, timeoutMs: Int? = nil) async throws -> CallResult {
    try await call("read", values: ["topic": topic], timeoutMs: timeoutMs)
  }

  /// Sends the description's `write` with `{topic}` and `{value}`, at most once.
  @discardableResult
  public func write(
    _ topic: String, value: some Encodable & Sendable, outbox: Bool? = nil, id: String? = nil,
    timeoutMs: Int? = nil
  ) async throws -> CallResult {
    try await call(
      "write", values: ["topic": topic, "value": value], outbox: outbox, id: id,
      timeoutMs: timeoutMs)
  }

  /// Sends one of the description's `calls`, at most once.
  ///
  /// - Parameters:
  ///   - outbox: Store the call first, and send it when connected, also after a restart.
  ///   - id: Names the call in `results()` and as `{writeId}`. The default is random.
  @discardableResult
  public func call(
    _ name: String, values: [String: any Encodable & Sendable] = [:], outbox: Bool? = nil,
    id: String? = nil, timeoutMs: Int? = nil
  ) async throws -> CallResult {
    let options = NativeCallOptions(outbox: outbox, id: id, timeoutMs: timeoutMs?.wide)
    let request = NativeRequest.call(name: name, values: try nativeValues(values), options: options)
    return try CallResult(await channel.request(request))
  }

  /// The results of writes that no caller was waiting for: queued, cancelled or cut by a crash.
  public func results(ack: Ack? = nil) throws -> ItemStream<ResultItem<CallResult>> {
    try .results(of: channel, ack: ack) { try CallResult($0) }
  }
}

public final class CustomSubscription<Event: Decodable & Sendable>: ItemSubscription<Event, String>,
  @unchecked Sendable
{
  /// Changes the topics, and keeps the cursors and dedupe.
  public func update(_ topics: [String]?) throws { try update(to: .custom(topics: topics)) }
}
