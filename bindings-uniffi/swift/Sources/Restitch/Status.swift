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
}

public struct CatchUpStatus: Equatable, Codable, Sendable {
  /// Subscriptions that have not caught up.
  public internal(set) var behind = 0
  /// Subscriptions that wait for a name's lock, a server's allowance or AUTH.
  public internal(set) var waiting = 0
  /// Subscriptions whose intake is stopped until the app frees room.
  public internal(set) var throttled = 0
  /// Ranges still to be read.
  public internal(set) var holes = 0
}

/// The top-level fields are those of the healthiest server.
public struct Status: Equatable, Codable, Sendable {
  public internal(set) var state = ConnectionState.idle
  /// Failures since the last stable connection.
  public internal(set) var attempt = 0
  /// Unix milliseconds, while backing off.
  public internal(set) var nextRetryAt: Int64?
  public internal(set) var lastError: RestitchError?
  public internal(set) var catchUp = CatchUpStatus()
  public internal(set) var servers: [ServerStatus] = []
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

  func publish(_ status: Status) {
    state.with { $0.status = status }
    for observer in state.value.observers.values { observer.yield() }
  }

  func finish() {
    state.with { $0.isFinished = true }
    for observer in state.value.observers.values { observer.finish() }
  }
}

public struct Stats: Equatable, Codable, Sendable {
  public internal(set) var reconnects = 0
  public internal(set) var events = 0
  public internal(set) var duplicates = 0
  public internal(set) var gaps = 0
  public internal(set) var pagesRead = 0
  public internal(set) var pagesShared = 0
  public internal(set) var badFrames = 0
  public internal(set) var badEvents = 0
  /// How old the latest event was when it arrived.
  public internal(set) var lagMs = 0
  public internal(set) var buffered = 0
  public internal(set) var bufferedBytes = 0
  public internal(set) var rememberedIds = 0
  /// Unix milliseconds.
  public internal(set) var lastCommitAt: Int64?
}
