internal import RestitchNative

/// The writes that were made with `outbox: true` and still wait.
public struct Outbox: Sendable {
  let channel: Channel

  /// Drops them all, and erases damaged ones. A call that waits for one throws `cancelled`.
  public func clear() async throws { try await channel.waitFor(.clearOutbox) }
}
