public struct PublishResult: Hashable, Codable, Sendable {
  public struct Relay: Hashable, Codable, Sendable {
    public enum Status: String, Codable, Sendable {
      case accepted, rejected, unanswered, unreachable, queued
    }

    public let relay: String
    public let status: Status
    public let message: String
  }

  public let event: NostrEvent
  /// At least one relay has it.
  public let accepted: Bool
  /// It waits in the outbox, and its final result will come through `results()`.
  public let queued: Bool
  public let relays: [Relay]
}

public struct QueryResult: Hashable, Codable, Sendable {
  /// Newest first.
  public let events: [NostrEvent]
  /// Nil when there is nothing older.
  public let next: String?
  /// Every relay answered in full. If not, ask for the same page again later.
  public let complete: Bool
}
