/// What a screen shows of a subscription.
public struct EventList<Event: Decodable & Sendable, Cursor: Decodable & Sendable>: Sendable {
  /// Oldest first.
  public var events: [Event]
  /// The ranges in which events may be missing.
  public var gaps: [GapItem<Cursor>]
  /// The first load or catch-up is over.
  public var isCaughtUp: Bool
  /// What the subscription is doing, and what it waits for.
  public var status: SubscriptionStatus
  /// Why the list has stopped, or the latest event that did not fit its type.
  public var error: RestitchError?

  public init(
    events: [Event] = [], gaps: [GapItem<Cursor>] = [], isCaughtUp: Bool = false,
    status: SubscriptionStatus = SubscriptionStatus(), error: RestitchError? = nil
  ) {
    self.events = events
    self.gaps = gaps
    self.isCaughtUp = isCaughtUp
    self.status = status
    self.error = error
  }
}

/// A list after each change. Like ``Items`` it can be read again and by several loops, and holds
/// nothing meanwhile, except its name for 5 s. A failure ends it with a list that has the `error`.
public struct EventLists<Event: Decodable & Sendable, Cursor: Decodable & Sendable>: AsyncSequence,
  Sendable
{
  private let items: Items<Item<Event, Cursor>>
  private let limit: Int
  private let belongs: @Sendable (EventItem<Event>) throws -> Bool
  private let isOlder: @Sendable (Event, Event) -> Bool
  /// The next loop shows this until it has loaded as much, so that a screen does not go blank.
  private let shown = Locked(EventList<Event, Cursor>())

  /// Events that `isOlder` does not tell apart stay in the order of their arrival.
  init(
    _ items: Items<Item<Event, Cursor>>, limit: Int,
    belongs: @escaping @Sendable (EventItem<Event>) throws -> Bool,
    isOlder: @escaping @Sendable (Event, Event) -> Bool = { _, _ in false }
  ) {
    self.items = items
    self.limit = limit
    self.belongs = belongs
    self.isOlder = isOlder
  }

  public func makeAsyncIterator() -> AsyncIterator {
    let source = Result {
      guard limit > 0 else { throw RestitchError.invalid("limit", "must be at least 1") }
      return items.follow()
    }
    return AsyncIterator(lists: self, source: source)
  }

  public struct AsyncIterator: AsyncIteratorProtocol, Sendable {
    /// A long catch-up shows as it goes, at the cost of one change for this many items.
    private static var mostItemsAtOnce: Int { 1024 }

    /// A loop with another filter may have been cancelled, and not yet have let go of the name.
    private var triesLeft = 20
    private var earlier: EventList<Event, Cursor>?
    fileprivate let lists: EventLists
    fileprivate var source: Result<Share.Reader, any Error>?
    private var list = EventList<Event, Cursor>()
    /// That of each event in the list.
    private var identities: [[String]?] = []

    fileprivate init(lists: EventLists, source: Result<Share.Reader, any Error>) {
      self.lists = lists
      self.source = source
      earlier = lists.shown.value
    }

    public mutating func next() async -> EventList<Event, Cursor>? {
      do {
        guard let reader = try await readerWithNews() else { return nil }
        list.status = reader.status
        for _ in 0..<Self.mostItemsAtOnce {
          guard let offer = reader.nextIfReady() else { break }
          try add(offer)
        }
        source = .success(reader)
      } catch {
        list.error = error as? RestitchError ?? RestitchError(.hostFailed, "\(error)", cause: error)
        list.status = SubscriptionStatus(
          phase: .failed, lastError: list.error, servers: list.status.servers)
      }
      if list.isCaughtUp || list.events.count >= earlier?.events.count ?? 0 { earlier = nil }
      var shown = list
      if let earlier { (shown.events, shown.gaps) = (earlier.events, earlier.gaps) }
      lists.shown.exchange(shown)
      return shown
    }

    private mutating func readerWithNews() async throws -> Share.Reader? {
      while let reader = try source.take()?.get() {
        do {
          guard try await reader.waitForNews(statusOtherThan: list.status) else { return nil }
          // The status may tell of the failure first.
          if triesLeft == 0 || reader.status.lastError?.isAboutNameInUse != true { return reader }
        } catch let error as RestitchError {
          guard triesLeft > 0, error.isAboutNameInUse else { throw error }
        }
        triesLeft -= 1
        guard (try? await Task.sleep(for: .milliseconds(50))) != nil else { return nil }
        source = .success(lists.items.follow())
      }
      return nil
    }

    /// A named list has a journal, so an item is safe to acknowledge before it is shown.
    private mutating func add(_ offer: Offer) throws {
      let item = try Item<Event, Cursor>(offer)
      defer { item.ack() }
      switch item {
      case .event(let event):
        do { try insert(event) } catch let error as RestitchError { list.error = error }
      case .gap(let gap): list.gaps = (list.gaps + [gap]).suffix(lists.limit)
      case .caughtUp: list.isCaughtUp = true
      }
    }

    private mutating func insert(_ item: EventItem<Event>) throws {
      guard try lists.belongs(item) else { return }
      let identity = item.bytes.identity
      let mayRepeat = item.redelivered && item.source != .journal && identity != nil
      if mayRepeat, identities.contains(identity) { return }
      let event = try item.event
      let place = list.events.lastIndex { !lists.isOlder(event, $0) }.map { $0 + 1 } ?? 0
      list.events.insert(event, at: place)
      identities.insert(identity, at: place)
      if list.events.count > lists.limit {
        list.events.removeFirst()
        identities.removeFirst()
      }
    }
  }
}

/// A list that a sync keeps up to date while no screen shows it.
public protocol Syncable: Sendable {
  /// Subscribes before it returns, and reads until the task is cancelled. The task fails as the
  /// list does.
  func startReading() -> Task<Void, any Error>
}

extension EventLists: Syncable {
  public func startReading() -> Task<Void, any Error> {
    let opened = Locked<AsyncIterator?>(makeAsyncIterator())
    return Task {
      var iterator = opened.exchange(nil)
      while let list = await iterator?.next() {
        if iterator?.source == nil, let error = list.error { throw error }
      }
    }
  }
}
