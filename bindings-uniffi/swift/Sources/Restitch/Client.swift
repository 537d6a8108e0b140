internal import RestitchNative

/// A change in the device that makes a socket doubtful or a retry worthwhile.
public enum DeviceSignal: Sendable {
  case offline
  /// The network came back or its path changed.
  case online
  case foreground
  /// The app may be frozen or ended next.
  case background

  var native: NativeSignal {
    switch self {
    case .offline: .offline
    case .online: .online
    case .foreground: .foreground
    case .background: .background
    }
  }
}

/// What every protocol's client can do. Any method may be called from any thread or callback.
///
/// A client closes by itself once the app holds neither it nor any of its subscriptions.
public class Client: ClientAPI, @unchecked Sendable {
  let channel: Channel

  init(_ channel: Channel) { self.channel = channel }

  public var status: ObservableStatus { channel.listener.currentStatus }

  /// Returns once a server is connected, and throws if every one has failed for good.
  public func connected() async throws { try await channel.request(.connected) }

  public func stats() -> Stats { channel.stats(sub: nil) ?? Stats() }

  /// Disconnects and commits. Subscriptions stay.
  public func pause() async throws { try await channel.waitFor(.pause) }

  /// Dials at once, also after a failure.
  public func resume() throws { try channel.call(.resume) }

  /// Deletes what is stored under a subscription's name.
  public func forget(_ name: String) async throws {
    channel.shares.release(name)
    try await channel.waitFor(.forget(name: name))
  }

  /// Tells of a change in the device. On Apple systems the client watches for these itself.
  public func signal(_ signal: DeviceSignal) { channel.device.signal(signal) }

  /// Catches up these lists and every open subscription, and sends the outbox. It returns within
  /// the timeout. A client that was resting in the background rests again.
  @discardableResult
  public func sync(_ lists: [any Syncable] = [], timeout: Duration) async throws -> SyncResult {
    try await channel.sync(lists, timeout: timeout, closes: false)
  }

  /// The same, and then it closes the client.
  @discardableResult
  public func syncAndClose(_ lists: [any Syncable] = [], timeout: Duration) async throws
    -> SyncResult
  {
    try await channel.sync(lists, timeout: timeout, closes: true)
  }

  /// Stops intake, gives running handlers `drainMs` before it cancels them, and commits. It
  /// completes in a cancelled task too. In one of this client's handlers it only starts the close.
  public func close(drainMs: Int? = nil) async throws {
    let closing = channel.beginClose(drainMs: drainMs)
    if await RunningHandler.isCalling(of: { $0.core === channel.core }) {
      closing.reportFailure(to: channel.listener.onError)
    } else {
      try await closing.wait()
    }
  }
}
