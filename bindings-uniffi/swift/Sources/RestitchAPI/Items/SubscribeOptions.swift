/// Where a named subscription starts.
public enum Start: Hashable, Sendable {
  case resume
  case fresh
  /// After the item that had this `checkpoint`.
  case checkpoint(String)

  package var text: String {
    switch self {
    case .resume: "resume"
    case .fresh: "fresh"
    case .checkpoint(let checkpoint): checkpoint
    }
  }
}

/// How a loop acknowledges. A named subscription needs one to be iterated.
public enum Ack: String, Codable, Sendable {
  /// With `item.ack()`.
  case manual
  /// When the loop asks for the next item.
  case onNext
}

/// What is read after an outage.
public enum CatchUp: String, Codable, Sendable {
  /// Nothing; a gap marks the outage. Not for Nostr. Its name in other languages is `none`.
  case off = "none"
  case cursor
  /// The current value of each topic or replaceable event.
  case refreshLatest
  /// A fresh snapshot and the changes after it, with a gap if any were missed. Only for a custom
  /// protocol.
  case snapshot
}

public enum Keep: String, Codable, Sendable {
  case all
  /// Spares a slow app the outdated versions of a topic or replaceable event.
  case latest
}

/// What to do when a handler throws.
public enum ErrorChoice: Sendable {
  /// Run this item again after a backoff.
  case retry
  /// Settle it unused.
  case skip
  /// Start over from the first unacknowledged item.
  case replay
  /// Fail the subscription.
  case stop
}
