public struct CallResult: Hashable, Codable, Sendable {
  public let id: String
  /// It waits in the outbox, and its final result will come through `results()`.
  public let queued: Bool
  /// Nil where no reply is described.
  public let reply: JSONValue?
  /// The reply's JSON, with every digit of its numbers.
  public let raw: String?

  /// Throws `badFrame` if the reply does not fit the type.
  public func reply<Reply: Decodable>(as type: Reply.Type) throws -> Reply {
    try fromJSON(raw ?? "null")
  }

  public init(id: String, queued: Bool = false, reply: JSONValue? = nil, raw: String? = nil) {
    self.id = id
    self.queued = queued
    self.reply = reply
    self.raw = raw
  }
}

/// A write or a call in the outbox.
public struct WaitingCall: Hashable, Codable, Sendable, Identifiable {
  public let id: String
  /// Unix milliseconds.
  public let queuedAt: Int64
  /// The server may have it already.
  public let sent: Bool
  /// `write`, or the name of one of the description's `calls`.
  public let name: String
  /// Those of a `write` are `topic` and `value`.
  public let values: [String: JSONValue]

  public init(
    id: String, queuedAt: Int64, sent: Bool = false, name: String, values: [String: JSONValue] = [:]
  ) {
    self.id = id
    self.queuedAt = queuedAt
    self.sent = sent
    self.name = name
    self.values = values
  }
}
