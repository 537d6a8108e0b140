// Items and events for tests and previews. Acknowledging such an item does nothing.

import Foundation
@_exported import RestitchAPI

extension Item {
  public static func fake(
    event: some Encodable, id: String = "", topic: String = "", cursor: String = "",
    source: Source = .live, redelivered: Bool = false
  ) throws -> Item {
    let body = try Offer.Body(event: event, id: id, topic: topic, cursor: cursor)
    return try Item(
      Offer(body, source: source, redelivered: redelivered, checkpoint: Checkpoint(count: 0)))
  }

  public static func fakeGap(
    from: Cursor? = nil, to: Cursor? = nil, reason: GapReason = .cursorTooOld,
    suspected: Bool = false, topic: String? = nil
  ) throws -> Item {
    let body = Offer.Body(from: from, to: to, reason: reason, suspected: suspected, topic: topic)
    return try Item(Offer(body, checkpoint: Checkpoint(count: 0)))
  }

  public static func fakeCaughtUp(unreachable: [String] = []) throws -> Item {
    try Item(
      Offer(.caughtUp(unreachable: unreachable, topics: []), checkpoint: Checkpoint(count: 0)))
  }
}

extension NostrItem {
  public static func fake(_ event: NostrEvent, source: Source = .live, redelivered: Bool = false)
    throws -> NostrItem
  {
    try .fake(event: event, id: event.id, source: source, redelivered: redelivered)
  }
}

extension ResultItem {
  public static func fake(id: String, result: Value? = nil, error: RestitchError? = nil) throws
    -> ResultItem
  {
    let outcome = WriteOutcome(id: id, partial: false, result: result, error: error)
    return try ResultItem(Offer(.result(outcome), checkpoint: Checkpoint(count: 0)))
  }
}

extension NostrEvent {
  private static let made = Locked<Int64>(0)

  /// Each has an id of its own, and by default a later date than the last. Its signature is none.
  public static func fake(
    content: String = "", kind: Int = 1, tags: [[String]] = [],
    pubkey: String = String(repeating: "a", count: 64), createdAt: Int64? = nil
  ) -> NostrEvent {
    let number = made.with { made in
      made += 1
      return made
    }
    let digits = String(number, radix: 16)
    return NostrEvent(
      id: String(repeating: "0", count: 64 - digits.count) + digits, pubkey: pubkey,
      createdAt: createdAt ?? 1_700_000_000 + number, kind: kind, tags: tags, content: content,
      sig: String(repeating: "0", count: 128))
  }
}

let fakeServer = "wss://fake.invalid"

/// A fake's checkpoint is the number of items up to it.
private final class Counter: CheckpointSource {
  func text(at mark: Int) -> String { String(mark) }
}

extension Checkpoint {
  init(count: Int) { self.init(Counter(), mark: count) }
}

extension Offer.Body {
  init(event: some Encodable, id: String, topic: String, cursor: String) throws {
    var bytes = Data()
    let ends = [id, fakeServer, topic, cursor].map { label in
      bytes += label.utf8
      return UInt32(bytes.count)
    }
    bytes += try toJSON(event, field: "event").utf8
    self = .event(EventBytes(bytes, ends: (ends[0], ends[1], ends[2], ends[3]), jsonStart: ends[3]))
  }

  init<Cursor>(from: Cursor?, to: Cursor?, reason: GapReason, suspected: Bool, topic: String?) {
    self = .gap(
      Gap(
        from: from.map { "\($0)" }, to: to.map { "\($0)" }, reason: reason, suspected: suspected,
        server: fakeServer, topic: topic))
  }
}
