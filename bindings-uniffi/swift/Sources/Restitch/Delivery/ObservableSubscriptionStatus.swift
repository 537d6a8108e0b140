internal import RestitchNative

/// A subscription's status. A loop gets it at once and after each change, skips what it was too
/// slow for, and ends when the subscription has closed. Any number may run.
public struct ObservableSubscriptionStatus: AsyncSequence, Sendable {
  private let channel: Channel
  private let reader: Reader

  init(_ channel: Channel, _ reader: Reader) {
    self.channel = channel
    self.reader = reader
  }

  /// A subscription that has failed keeps that status after its close.
  public var current: SubscriptionStatus {
    reader.failedStatus ?? channel.status(of: reader.sub) ?? SubscriptionStatus(phase: .closed)
  }

  public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(source: self) }

  public struct AsyncIterator: AsyncIteratorProtocol {
    fileprivate let source: ObservableSubscriptionStatus
    fileprivate var version: UInt32?
    fileprivate var last: SubscriptionStatus?
    fileprivate var hasEnded = false

    public mutating func next() async -> SubscriptionStatus? {
      while !hasEnded {
        let request = NativeRequest.subscriptionStatus(sub: source.reader.sub, after: version)
        let response = try? await source.channel.request(request)
        if Task.isCancelled { return nil }
        var status = SubscriptionStatus(phase: .closed)
        if case .status(let versioned)? = response {
          version = versioned.version
          status = SubscriptionStatus(versioned.status, source.reader.causes)
        }
        hasEnded = status.phase == .closed
        if hasEnded { status = source.reader.failedStatus ?? status }
        if status != last {
          last = status
          return status
        }
      }
      return nil
    }
  }
}
