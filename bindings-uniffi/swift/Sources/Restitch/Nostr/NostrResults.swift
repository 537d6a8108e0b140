public enum PublishStatus: String, Codable, Sendable {
  case accepted, rejected, unanswered, unreachable, queued
}

/// What one relay made of a publish.
public struct RelayResult: Hashable, Codable, Sendable {
  public let relay: String
  public let status: PublishStatus
  public let message: String
}

public struct PublishResult: Hashable, Codable, Sendable {
  public let event: NostrEvent
  /// At least one relay has it.
  public let accepted: Bool
  /// It waits in the outbox, and its final result will come through `results()`.
  public let queued: Bool
  public let relays: [RelayResult]
}

public struct QueryResult: Hashable, Codable, Sendable {
  /// Newest first.
  public let events: [NostrEvent]
  /// Nil when there is nothing older.
  public let next: String?
  /// Every relay answered in full. If not, ask for the same page again later.
  public let complete: Bool
}
