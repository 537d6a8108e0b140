import RestitchAPI

/// What every fake has. A fake needs no native library, socket or clock, and starts connected.
///
/// It keeps all that the test emits, as a server would. So a loop gets those items whether it
/// begins before or after, and a name resumes after what it has acknowledged.
public class FakeClient<Subject: Sendable, Cursor: Sendable>: ClientAPI, @unchecked Sendable {
  public let status = ObservableStatus()
  let script = Script<Subject>()
  let shares = Shares(journalsAll: false, journalKeep: nil)
  private let nextFailure = Locked<RestitchError?>(nil)

  init() { status.publish(Status(state: .connected)) }

  /// How many subscriptions are open. Loops that share a name count once.
  public final var openSubscriptions: Int { script.openCount }

  public final func emitGap(
    from: Cursor? = nil, to: Cursor? = nil, reason: GapReason = .cursorTooOld,
    suspected: Bool = false, topic: String? = nil
  ) {
    script.add(Offer.Body(from: from, to: to, reason: reason, suspected: suspected, topic: topic))
  }

  public final func emitCaughtUp(unreachable: [String] = []) {
    script.add(.caughtUp(unreachable: unreachable, topics: []))
  }

  /// Fails the open subscriptions after their items, or the next one if none is open.
  public final func fail(_ error: RestitchError) { script.fail(error) }

  /// The next publish, query or call throws this.
  public final func failNextCall(_ error: RestitchError) { nextFailure.exchange(error) }

  /// Writes wait in the outbox unless the state is `connected`, and are sent when it becomes that.
  public final func setState(_ state: ConnectionState, lastError: RestitchError? = nil) {
    if status.current.state == .closed { return }
    status.publish(Status(state: state, lastError: lastError))
    let phase: SubscriptionPhase =
      switch state {
      case .connected, .idle: .live
      case .connecting, .reconnecting: .connecting
      case .paused: .paused
      case .failed: .failed
      case .closed: .closed
      }
    script.show(
      SubscriptionStatus(
        phase: phase, waitingFor: phase == .connecting ? .dial : nil, lastError: lastError))
    if state == .connected { writes?.send() }
    guard state == .closed else { return }
    script.close()
    writes?.close()
    status.finish()
  }

  public final func connected() async throws {
    for await status in status {
      if status.state == .connected || status.state == .idle { return }
      if status.state == .failed {
        throw status.lastError ?? RestitchError(.refused, "it has failed")
      }
    }
    try Task.checkCancellation()
    throw RestitchError.fakeIsClosed
  }

  public final func pause() { setState(.paused) }
  public final func resume() { setState(.connected) }
  public final func forget(_ name: String) { script.forget(name) }
  public final func close() { setState(.closed) }

  /// It returns at once. A list gets what was emitted when it is next read.
  @discardableResult
  public final func sync(_ lists: [any Syncable] = [], timeout: Duration) throws -> SyncResult {
    if status.current.state == .paused { resume() }
    return SyncResult(caughtUp: try beginCall(), unsent: writes?.count ?? 0)
  }

  @discardableResult
  public final func syncAndClose(_ lists: [any Syncable] = [], timeout: Duration) throws
    -> SyncResult
  {
    defer { close() }
    return try sync(lists, timeout: timeout)
  }

  /// Nil for a protocol without an outbox.
  var writes: (any FakeWrites)? { nil }

  /// Returns whether the client is connected.
  final func beginCall(needsConnection: Bool = false) throws -> Bool {
    let state = status.current.state
    if state == .closed { throw RestitchError.fakeIsClosed }
    if let failure = nextFailure.exchange(nil) { throw failure }
    if needsConnection, state != .connected {
      throw RestitchError(.notConnected, "no server is connected")
    }
    return state == .connected
  }

  final func items<Event, ItemCursor>(
    _ filter: some Hashable & Sendable, _ options: ItemsOptions,
    matches: @escaping @Sendable (Subject) -> Bool
  ) -> Items<Item<Event, ItemCursor>> {
    shares.items(filter, options) { [script] options, start in
      try script.open(name: options.name, replay: options.replay, start: start, matches: matches)
    }
  }
}
