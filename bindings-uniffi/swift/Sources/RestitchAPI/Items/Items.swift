/// Items that any number of loops can read, at once or one after another. It holds nothing while
/// nobody reads it.
///
/// An item comes again in the next loop until it is acknowledged, so no buffer on the way can lose
/// it. Loops with one name share a subscription, whose position is stored and moves past an item
/// once each of them has acknowledged it. A loop that was away meanwhile gets the last 1,000 such
/// items, and a gap for the rest. Without a name, this value remembers the position.
public struct Items<Element: Acknowledgeable>: AsyncSequence, Sendable {
  private let open: @Sendable () throws -> any OfferSource
  /// For a list, which wants the status too. Without a name it starts afresh, as the list does.
  let follow: @Sendable () -> Share.Reader
  private let build: @Sendable (Offer) throws -> Element

  init(
    open: @escaping @Sendable () throws -> any OfferSource,
    follow: @escaping @Sendable () -> Share.Reader,
    build: @escaping @Sendable (Offer) throws -> Element
  ) {
    self.open = open
    self.follow = follow
    self.build = build
  }

  public func makeAsyncIterator() -> AsyncIterator {
    AsyncIterator(source: Result(catching: open), build: build)
  }

  /// Calls the handler for each item on the caller's actor, and acknowledges the item when it
  /// returns. An item whose handler throws or is cancelled comes again next time.
  public func handle(
    isolation: isolated (any Actor)? = #isolation, _ handler: (Element) async throws -> Void
  ) async throws {
    let source = try open()
    defer { source.close() }
    while let offer = try await source.next() {
      let item = try build(offer)
      try await handler(item)
      // A handler that swallows its cancellation may have left its work undone.
      if !Task.isCancelled { item.ack() }
    }
  }

  public struct AsyncIterator: AsyncIteratorProtocol {
    fileprivate var source: Result<any OfferSource, any Error>?
    fileprivate let build: @Sendable (Offer) throws -> Element

    /// Nil once the task is cancelled or the client has closed.
    public mutating func next() async throws -> Element? {
      guard let open = try source.take()?.get(), let offer = try await open.next() else {
        return nil
      }
      source = .success(open)
      return try build(offer)
    }
  }
}

/// All that `items` takes beside a filter. A protocol refuses the options that are not its own.
public struct ItemsOptions: Hashable, Sendable {
  /// Resume from the store under this name.
  public var name: String?
  /// Begin with the journal's history. It implies `journal`.
  public var replay = false
  /// After a longer outage, skip what is older and report a gap.
  public var maxCatchUp: Duration?
  /// Store each item before the app sees it. Needs a `name`.
  public var journal: Bool?
  /// Nostr: in place of the client's relays.
  public var relays: [String]?
  /// Nostr: the same, each with a filter that narrows what it is asked for.
  public var routes: [String: NostrFilter]?
  public var catchUp: CatchUp?
  public var keep: Keep?
  /// Custom: where a first run starts.
  public var cursor: JSONValue?
  /// Custom: for the placeholders of its own frames and URLs.
  public var values: [String: JSONValue]?

  public init(
    name: String? = nil, replay: Bool = false, maxCatchUp: Duration? = nil, journal: Bool? = nil,
    relays: [String]? = nil, routes: [String: NostrFilter]? = nil, catchUp: CatchUp? = nil,
    keep: Keep? = nil, cursor: JSONValue? = nil, values: [String: JSONValue]? = nil
  ) {
    self.name = name
    self.replay = replay
    self.maxCatchUp = maxCatchUp
    self.journal = journal
    self.relays = relays
    self.routes = routes
    self.catchUp = catchUp
    self.keep = keep
    self.cursor = cursor
    self.values = values
  }
}
