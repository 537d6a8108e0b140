/// Later releases may add states.
public enum ConnectionState: String, Codable, Sendable {
  /// Nothing needs a connection.
  case idle
  case connecting, connected, reconnecting, paused, failed, closed
}

public struct ServerStatus: Equatable, Codable, Sendable {
  public let url: String
  public let state: ConnectionState
  /// Failures since the last stable connection.
  public let attempt: Int
  /// Unix milliseconds, while backing off.
  public let nextRetryAt: Int64?
  public let lastError: RestitchError?

  public init(
    url: String, state: ConnectionState, attempt: Int = 0, nextRetryAt: Int64? = nil,
    lastError: RestitchError? = nil
  ) {
    self.url = url
    self.state = state
    self.attempt = attempt
    self.nextRetryAt = nextRetryAt
    self.lastError = lastError
  }
}

public struct CatchUpStatus: Equatable, Codable, Sendable {
  /// Subscriptions that have not caught up.
  public package(set) var behind: Int
  /// Subscriptions that wait for a name's lock, a server's allowance or AUTH.
  public package(set) var waiting: Int
  /// Subscriptions whose intake is stopped until the app frees room.
  public package(set) var throttled: Int
  /// Ranges still to be read.
  public package(set) var holes: Int

  public init(behind: Int = 0, waiting: Int = 0, throttled: Int = 0, holes: Int = 0) {
    self.behind = behind
    self.waiting = waiting
    self.throttled = throttled
    self.holes = holes
  }
}

/// The top-level fields are those of the healthiest server.
public struct Status: Equatable, Codable, Sendable {
  public package(set) var state: ConnectionState
  /// Failures since the last stable connection.
  public package(set) var attempt: Int
  /// Unix milliseconds, while backing off.
  public package(set) var nextRetryAt: Int64?
  public package(set) var lastError: RestitchError?
  public package(set) var catchUp: CatchUpStatus
  public package(set) var servers: [ServerStatus]

  public init(
    state: ConnectionState = .idle, attempt: Int = 0, nextRetryAt: Int64? = nil,
    lastError: RestitchError? = nil, catchUp: CatchUpStatus = CatchUpStatus(),
    servers: [ServerStatus] = []
  ) {
    self.state = state
    self.attempt = attempt
    self.nextRetryAt = nextRetryAt
    self.lastError = lastError
    self.catchUp = catchUp
    self.servers = servers
  }
}

/// A client's status. A loop gets it at once and after each change, skips what it was too slow for,
/// and ends when the client has closed. Any number may run.
public final class ObservableStatus: AsyncSequence, Sendable {
  private struct State {
    var status = Status()
    var observers: [Int: AsyncStream<Void>.Continuation] = [:]
    var lastObserver = 0
    var isFinished = false
  }

  public struct AsyncIterator: AsyncIteratorProtocol {
    fileprivate let source: ObservableStatus
    fileprivate var changes: AsyncStream<Void>.Iterator
    fileprivate var last: Status?

    public mutating func next() async -> Status? {
      // A change only wakes the loop, so that no race can show an older status after a newer one.
      while last == source.current {
        if await changes.next() == nil, last == source.current { return nil }
      }
      if Task.isCancelled { return nil }
      last = source.current
      return last
    }
  }

  private let state = Locked(State())

  package init() {}

  public var current: Status { state.with { $0.status } }

  public func makeAsyncIterator() -> AsyncIterator {
    let (changes, observer) = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))
    let id = state.with { state -> Int? in
      if state.isFinished { return nil }
      state.lastObserver += 1
      state.observers[state.lastObserver] = observer
      return state.lastObserver
    }
    if let id {
      observer.onTermination = { [state] _ in state.with { $0.observers[id] = nil } }
    } else {
      observer.finish()
    }
    return AsyncIterator(source: self, changes: changes.makeAsyncIterator())
  }

  package func publish(_ status: Status) {
    state.with { $0.status = status }
    for observer in state.value.observers.values { observer.yield() }
  }

  package func finish() {
    state.with { $0.isFinished = true }
    for observer in state.value.observers.values { observer.finish() }
  }
}

public struct Stats: Equatable, Codable, Sendable {
  public package(set) var reconnects = 0
  public package(set) var events = 0
  public package(set) var duplicates = 0
  public package(set) var gaps = 0
  public package(set) var pagesRead = 0
  public package(set) var pagesShared = 0
  public package(set) var badFrames = 0
  public package(set) var badEvents = 0
  /// How old the latest event was when it arrived.
  public package(set) var lagMs = 0
  public package(set) var buffered = 0
  public package(set) var bufferedBytes = 0
  public package(set) var rememberedIds = 0
  /// Unix milliseconds.
  public package(set) var lastCommitAt: Int64?

  package init() {}
}
