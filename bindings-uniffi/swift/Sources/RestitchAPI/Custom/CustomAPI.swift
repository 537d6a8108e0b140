/// A gap's bounds are text, so that no digit is lost.
public typealias CustomItem<Event: Decodable & Sendable> = Item<Event, String>

/// What a model needs of a client for a preset or a custom protocol.
public protocol CustomAPI: ClientAPI {
  var outbox: Outbox<WaitingCall, CallResult> { get }

  func items<Event>(_ topics: [String]?, event: Event.Type, options: ItemsOptions)
    -> Items<CustomItem<Event>>
  func call(_ name: String, values: [String: any Encodable & Sendable], options: CallOptions)
    async throws -> CallResult
}

extension CustomAPI {
  /// Subscribes only while a loop reads it. With nil for the topics, it gets everything that the
  /// socket carries. ``ItemsOptions`` explains the other arguments.
  public func items<Event>(
    _ topics: [String]? = nil, event: Event.Type = JSONValue.self, name: String? = nil,
    replay: Bool = false, maxCatchUp: Duration? = nil, journal: Bool? = nil,
    catchUp: CatchUp? = nil, cursor: JSONValue? = nil, keep: Keep? = nil,
    values: [String: JSONValue]? = nil
  ) -> Items<CustomItem<Event>> {
    let options = ItemsOptions(
      name: name, replay: replay, maxCatchUp: maxCatchUp, journal: journal, catchUp: catchUp,
      keep: keep, cursor: cursor, values: values)
    return items(topics, event: event, options: options)
  }

  /// The last `limit` events to arrive. With a name, it begins with those in the journal.
  public func list<Event>(
    _ topics: [String]? = nil, event: Event.Type = JSONValue.self, name: String? = nil,
    limit: Int = 1000, maxCatchUp: Duration? = nil, cursor: JSONValue? = nil,
    values: [String: JSONValue]? = nil
  ) -> EventLists<Event, String> {
    let items = items(
      topics, event: event, name: name, replay: name != nil, maxCatchUp: maxCatchUp,
      cursor: cursor, values: values)
    return EventLists(items, limit: limit, belongs: { admits(topics, $0.topic) })
  }

  /// Sends the description's `read` for a topic.
  public func read(_ topic: String, timeoutMs: Int? = nil) async throws -> CallResult {
    try await call("read", values: ["topic": topic], timeoutMs: timeoutMs)
  }

  /// Sends the description's `write` with `{topic}` and `{value}`, at most once. Cancelling the
  /// task ends only the wait.
  @discardableResult
  public func write(
    _ topic: String, value: some Encodable & Sendable, outbox: Bool? = nil, id: String? = nil,
    timeoutMs: Int? = nil
  ) async throws -> CallResult {
    try await call(
      "write", values: ["topic": topic, "value": value], outbox: outbox, id: id,
      timeoutMs: timeoutMs)
  }

  /// Sends one of the description's `calls`, at most once. Cancelling the task withdraws it, unless
  /// it is `write` or goes through the outbox.
  ///
  /// - Parameters:
  ///   - outbox: Store the call first, and send it when connected, also after a restart.
  ///   - id: Names the call in the results and as `{writeId}`. The default is random.
  @discardableResult
  public func call(
    _ name: String, values: [String: any Encodable & Sendable] = [:], outbox: Bool? = nil,
    id: String? = nil, timeoutMs: Int? = nil
  ) async throws -> CallResult {
    try await call(
      name, values: values, options: CallOptions(outbox: outbox, id: id, timeoutMs: timeoutMs))
  }
}

/// The labelled arguments of `call`.
public struct CallOptions: Hashable, Sendable {
  public var outbox: Bool?
  public var id: String?
  public var timeoutMs: Int?
}
