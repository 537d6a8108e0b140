public enum PublishStatus: String, Codable, Sendable {
  case accepted, rejected, unanswered, unreachable, queued
}

/// What one relay made of a publish.
public struct RelayResult: Hashable, Codable, Sendable {
  public let relay: String
  public let status: PublishStatus
  public let message: String

  public init(relay: String, status: PublishStatus, message: String = "") {
    self.relay = relay
    self.status = status
    self.message = message
  }
}

public struct PublishResult: Hashable, Codable, Sendable {
  public let event: NostrEvent
  /// At least one relay has it.
  public let accepted: Bool
  /// It waits in the outbox, and its final result will come through `results()`.
  public let queued: Bool
  public let relays: [RelayResult]

  public init(event: NostrEvent, accepted: Bool, queued: Bool = false, relays: [RelayResult] = []) {
    self.event = event
    self.accepted = accepted
    self.queued = queued
    self.relays = relays
  }
}

public struct QueryResult: Hashable, Codable, Sendable {
  /// Newest first.
  public let events: [NostrEvent]
  /// Nil when there is nothing older.
  public let next: String?
  /// Every relay answered in full. If not, ask for the same page again later.
  public let complete: Bool
  /// The relays that did not answer to the end.
  public let unreachable: [String]
  /// The relays that had each event, by its id.
  public let seenOn: [String: [String]]

  public init(
    events: [NostrEvent] = [], next: String? = nil, complete: Bool = true,
    unreachable: [String] = [], seenOn: [String: [String]] = [:]
  ) {
    self.events = events
    self.next = next
    self.complete = complete
    self.unreachable = unreachable
    self.seenOn = seenOn
  }
}

public enum CountStatus: String, Codable, Sendable {
  case counted
  /// The relay lacks NIP-45.
  case unsupported
  case refused, unanswered, unreachable
}

/// One relay's answer to a count.
public struct RelayCount: Hashable, Codable, Sendable {
  public let relay: String
  public let status: CountStatus
  public let count: Int?
  /// The relay says that the count is an estimate.
  public let approximate: Bool
  public let message: String

  public init(
    relay: String, status: CountStatus, count: Int? = nil, approximate: Bool = false,
    message: String = ""
  ) {
    self.relay = relay
    self.status = status
    self.count = count
    self.approximate = approximate
    self.message = message
  }
}

public struct CountResult: Hashable, Codable, Sendable {
  /// The largest of the relays' counts. Nil if none has counted.
  public let count: Int?
  public let relays: [RelayCount]

  public init(count: Int? = nil, relays: [RelayCount] = []) {
    self.count = count
    self.relays = relays
  }
}

/// An event in the outbox.
public struct WaitingEvent: Hashable, Codable, Sendable, Identifiable {
  public let id: String
  /// Unix milliseconds.
  public let queuedAt: Int64
  /// A relay may have it already.
  public let sent: Bool
  public let event: NostrEvent
  public let relays: [RelayResult]

  public init(
    id: String, queuedAt: Int64, sent: Bool = false, event: NostrEvent, relays: [RelayResult] = []
  ) {
    self.id = id
    self.queuedAt = queuedAt
    self.sent = sent
    self.event = event
    self.relays = relays
  }
}
