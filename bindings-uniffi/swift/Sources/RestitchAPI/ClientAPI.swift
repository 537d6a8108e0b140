/// What a model needs of any client. `RestitchTesting` has fakes.
public protocol ClientAPI: AnyObject, Sendable {
  var status: ObservableStatus { get }

  /// Returns once a server is connected, and throws if every one has failed for good.
  func connected() async throws
  /// Disconnects and commits. Subscriptions stay.
  func pause() async throws
  /// Dials at once, also after a failure.
  func resume() throws
  /// Deletes what is stored under a subscription's name.
  func forget(_ name: String) async throws
  /// Catches up these lists and every open subscription, and sends the outbox. It returns within
  /// the timeout. A client that was resting in the background rests again.
  func sync(_ lists: [any Syncable], timeout: Duration) async throws -> SyncResult
  /// The same, and then it closes the client.
  func syncAndClose(_ lists: [any Syncable], timeout: Duration) async throws -> SyncResult
}

/// How far a sync came.
public struct SyncResult: Hashable, Sendable {
  /// Every subscription has had all that its servers had, and no server was out of reach.
  public let caughtUp: Bool
  /// How many writes still wait in the outbox.
  public let unsent: Int

  public init(caughtUp: Bool, unsent: Int) {
    self.caughtUp = caughtUp
    self.unsent = unsent
  }
}
