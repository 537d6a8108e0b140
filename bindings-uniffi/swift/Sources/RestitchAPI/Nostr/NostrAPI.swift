/// A gap's range is in Unix seconds.
public typealias NostrItem = Item<NostrEvent, Int64>
public typealias NostrList = EventList<NostrEvent, Int64>

extension EventItem where Event == NostrEvent {
  /// The relay that sent it first.
  public var relay: String { server }
}

/// What a model needs of a Nostr client.
public protocol NostrAPI: ClientAPI {
  var outbox: Outbox<WaitingEvent, PublishResult> { get }

  func items(_ filters: [NostrFilter], options: ItemsOptions) -> Items<NostrItem>
  func query(_ filters: [NostrFilter], options: QueryOptions) async throws -> QueryResult
  func publish(_ event: NostrEvent, options: PublishOptions) async throws -> PublishResult
  func publish(_ template: NostrEventTemplate, options: PublishOptions) async throws
    -> PublishResult
}

extension NostrAPI {
  /// Subscribes only while a loop reads it. ``ItemsOptions`` explains the arguments.
  public func items(
    _ filters: [NostrFilter], name: String? = nil, replay: Bool = false,
    maxCatchUp: Duration? = nil, journal: Bool? = nil, relays: [String]? = nil,
    routes: [String: NostrFilter]? = nil, catchUp: CatchUp? = nil, keep: Keep? = nil
  ) -> Items<NostrItem> {
    let options = ItemsOptions(
      name: name, replay: replay, maxCatchUp: maxCatchUp, journal: journal, relays: relays,
      routes: routes, catchUp: catchUp, keep: keep)
    return items(filters, options: options)
  }

  /// The newest `limit` events, by date. With a name, it begins with those in the journal.
  public func list(
    _ filters: [NostrFilter], name: String? = nil, limit: Int = 1000, maxCatchUp: Duration? = nil,
    relays: [String]? = nil, routes: [String: NostrFilter]? = nil
  ) -> EventLists<NostrEvent, Int64> {
    let items = items(
      filters, name: name, replay: name != nil, maxCatchUp: maxCatchUp, relays: relays,
      routes: routes)
    return EventLists(
      items, limit: limit, belongs: { item in try filters.contains { try $0.admits(item.event) } },
      isOlder: { $0.createdAt < $1.createdAt })
  }

  /// Reads one page of stored events from every relay.
  public func query(
    _ filters: [NostrFilter], before: QueryBound? = nil, limit: Int? = nil,
    relays: [String]? = nil, routes: [String: NostrFilter]? = nil, timeoutMs: Int? = nil
  ) async throws -> QueryResult {
    let options = QueryOptions(
      before: before, limit: limit, relays: relays, routes: routes, timeoutMs: timeoutMs)
    return try await query(filters, options: options)
  }

  /// Sends a signed event. With `outbox` it is stored first, and sent when a relay is connected,
  /// also after a restart. Cancelling the task ends only the wait.
  @discardableResult
  public func publish(
    _ event: NostrEvent, relays: [String]? = nil, outbox: Bool? = nil, timeoutMs: Int? = nil
  ) async throws -> PublishResult {
    try await publish(
      event, options: PublishOptions(relays: relays, outbox: outbox, timeoutMs: timeoutMs))
  }

  /// Has the `signer` sign an event, and sends it. Cancelling the task ends only the wait.
  @discardableResult
  public func publish(
    _ template: NostrEventTemplate, relays: [String]? = nil, outbox: Bool? = nil,
    timeoutMs: Int? = nil
  ) async throws -> PublishResult {
    try await publish(
      template, options: PublishOptions(relays: relays, outbox: outbox, timeoutMs: timeoutMs))
  }
}

/// The labelled arguments of `publish`.
public struct PublishOptions: Hashable, Sendable {
  public var relays: [String]?
  public var outbox: Bool?
  public var timeoutMs: Int?
}

/// The labelled arguments of `query`.
public struct QueryOptions: Hashable, Sendable {
  public var before: QueryBound?
  public var limit: Int?
  public var relays: [String]?
  public var routes: [String: NostrFilter]?
  public var timeoutMs: Int?
}

/// Where a page of a query ends.
public enum QueryBound: Hashable, Sendable {
  /// The `next` of the page before.
  case page(String)
  /// Unix seconds, exclusive.
  case time(Int64)
}
