import Foundation
internal import RestitchNative

public struct CustomPageRequest: Hashable, Codable, Sendable {
  public let topic: String
  /// The missing events lie strictly between these two.
  public let after: String
  public let before: String
  public let limit: Int
}

extension CallResult {
  init(_ response: NativeResponse) throws {
    guard case .called(let result) = response else { throw RestitchError.mismatch }
    let reply: JSONValue? = try fromJSON(result.reply ?? "null")
    self.init(id: result.id, queued: result.queued, reply: reply, raw: result.raw)
  }
}

extension WaitingCall {
  fileprivate init(_ write: NativeWaitingWrite) throws {
    self.init(
      id: write.id, queuedAt: Int64(clamping: write.queuedAt), sent: write.sent,
      name: write.name ?? "", values: try fromJSON(write.values ?? "{}"))
  }
}

public final class CustomClient: Client, CustomAPI, @unchecked Sendable {
  public var outbox: Outbox<WaitingCall, CallResult> {
    NativeOutbox(channel: channel, readWrite: { try .init($0) }, readResult: { try .init($0) })
      .outbox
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
    let causes = Causes()
    let wire = NativeProtocol.custom(
      url: url, description: try toJSON(description, field: "protocol"),
      values: try nativeValues(values ?? [:]), headers: nativeHeaders(headers ?? [:]),
      timeoutMs: timeoutMs?.wide, refreshTimeoutMs: refreshTimeoutMs?.wide, hasPage: page != nil,
      codec: codec.map { AppCodec($0, causes: causes) })
    let channel = try Channel(wire, options: options, causes: causes) { function in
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
    start: Start? = nil, ack: Ack? = nil, maxCatchUp: Duration? = nil,
    journal: Bool? = nil, catchUp: CatchUp? = nil, cursor: JSONValue? = nil,
    keep: Keep? = nil, values: [String: JSONValue]? = nil
  ) throws -> CustomSubscription<Event> {
    let options = ItemsOptions(
      name: name, maxCatchUp: maxCatchUp, journal: journal, catchUp: catchUp, keep: keep,
      cursor: cursor, values: values)
    return try CustomSubscription(
      channel, filter: .custom(topics: topics), options: .init(options, start: start, ack: ack))
  }

  public func items<Event>(_ topics: [String]?, event: Event.Type, options: ItemsOptions)
    -> Items<CustomItem<Event>>
  {
    channel.items(topics, as: .custom(topics: topics), options)
  }

  public func call(_ name: String, values: [String: any Encodable & Sendable], options: CallOptions)
    async throws -> CallResult
  {
    let own = NativeCallOptions(
      outbox: options.outbox, id: options.id, timeoutMs: options.timeoutMs?.wide)
    let request = NativeRequest.call(name: name, values: try nativeValues(values), options: own)
    guard name == "write" || options.outbox == true else {
      return try CallResult(await channel.request(request))
    }
    return try await channel.write(request, read: { try CallResult($0) })
  }

  /// `outbox.results` for one consumer, with `run` and `replay()`.
  public func results(ack: Ack? = nil) throws -> ItemStream<ResultItem<CallResult>> {
    try .results(of: channel, ack: ack) { try ResultItem($0) }
  }
}

public final class CustomSubscription<Event: Decodable & Sendable>: ItemSubscription<Event, String>,
  @unchecked Sendable
{
  /// Changes the topics, and keeps the cursors and dedupe.
  public func update(_ topics: [String]?) throws { try update(to: .custom(topics: topics)) }
}
