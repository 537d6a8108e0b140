import RestitchAPI

/// A client with one relay, which accepts every event and sends it to the subscriptions that match.
/// Filters match by ids, authors, kinds, tags and dates.
public final class FakeNostrClient: FakeClient<NostrEvent, Int64>, NostrAPI, @unchecked Sendable {
  private let waiting = FakeOutbox<WaitingEvent, PublishResult>()
  private let stored = Locked<[NostrEvent]>([])
  private let sent = Locked<[NostrEvent]>([])

  override public init() {}

  override var writes: (any FakeWrites)? { waiting }

  /// The app's events that have reached the relay.
  public var published: [NostrEvent] { sent.value }
  public var outbox: Outbox<WaitingEvent, PublishResult> { waiting.outbox(shares) }

  public func emit(_ events: NostrEvent...) {
    for event in events {
      // Strings and whole numbers can always be written as JSON.
      guard let body = try? Offer.Body(event: event, id: event.id, topic: "", cursor: "") else {
        continue
      }
      stored.with { $0.append(event) }
      script.add(body, subject: event)
    }
  }

  public func items(_ filters: [NostrFilter], options: ItemsOptions) -> Items<NostrItem> {
    items(filters, options) { event in filters.contains { $0.admits(event) } }
  }

  public func query(_ filters: [NostrFilter], options: QueryOptions) throws -> QueryResult {
    _ = try beginCall(needsConnection: true)
    var events = stored.value.filter { event in filters.contains { $0.admits(event) } }
      .sorted { ($1.createdAt, $0.id) < ($0.createdAt, $1.id) }[...]
    switch options.before {
    case .time(let time): events = events.drop { $0.createdAt >= time }
    case .page(let last): events = events.drop { $0.id != last }.dropFirst()
    case nil: break
    }
    let page = events.prefix(max(0, options.limit ?? filters.compactMap(\.limit).max() ?? .max))
    return QueryResult(events: Array(page), next: page.count < events.count ? page.last?.id : nil)
  }

  public func publish(_ template: NostrEventTemplate, options: PublishOptions) throws
    -> PublishResult
  {
    let event = NostrEvent.fake(
      content: template.content, kind: template.kind, tags: template.tags,
      createdAt: template.createdAt)
    return try publish(event, options: options)
  }

  public func publish(_ event: NostrEvent, options: PublishOptions) throws -> PublishResult {
    let send: @Sendable () -> PublishResult = { [weak self] in
      self?.sent.with { $0.append(event) }
      self?.emit(event)
      return PublishResult(
        event: event, accepted: true, relays: [RelayResult(relay: fakeServer, status: .accepted)])
    }
    if try beginCall(needsConnection: options.outbox != true) { return send() }
    let relays = [RelayResult(relay: fakeServer, status: .queued)]
    waiting.add(WaitingEvent(id: event.id, queuedAt: 0, event: event, relays: relays), send: send)
    return PublishResult(event: event, accepted: false, queued: true, relays: relays)
  }
}
