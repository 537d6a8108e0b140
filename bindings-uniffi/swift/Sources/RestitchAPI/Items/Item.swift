import Foundation

/// Anything that the app marks as handled.
public protocol Acknowledgeable: Sendable {
  func ack()
}

/// What a subscription delivers. Later releases may add cases, so end a `switch` with
/// `@unknown default`.
public enum Item<Event: Decodable & Sendable, Cursor: Decodable & Sendable>: Acknowledgeable {
  case event(EventItem<Event>)
  case gap(GapItem<Cursor>)
  case caughtUp(CaughtUpItem)

  package init(_ offer: Offer) throws {
    switch offer.body {
    case .event(let event): self = .event(EventItem(offer, event))
    case .gap(let gap): self = .gap(GapItem(offer, gap))
    case .caughtUp(let unreachable, let topics):
      self = .caughtUp(CaughtUpItem(offer, unreachable: unreachable, topics: topics))
    case .result: throw RestitchError(.hostFailed, "a subscription got the result of a write")
    }
  }

  private var base: ItemBase {
    switch self {
    case .event(let item): item
    case .gap(let item): item
    case .caughtUp(let item): item
    }
  }

  /// The app may have seen this item before.
  public var redelivered: Bool { base.redelivered }
  /// Pass it as `start` to miss nothing after this item. Nostr also repeats its resume window.
  public var checkpoint: String { base.checkpoint }
  /// 1 the first time that a handler gets it.
  public var attempt: Int { base.attempt }

  /// Settles the item. Only a loop over `items`, or with `ack: .manual`, needs it.
  public func ack() { base.ack() }
  /// Settles the item unused.
  public func discard() { base.discard() }
}

/// What every kind of item has.
public class ItemBase: Acknowledgeable, @unchecked Sendable {
  let offer: Offer

  init(offer: Offer) { self.offer = offer }

  /// The app may have seen this item before.
  public final var redelivered: Bool { offer.redelivered }
  /// Pass it as `start` to miss nothing after this item. Nostr also repeats its resume window.
  public final var checkpoint: String { offer.checkpoint.text }
  /// 1 the first time that a handler gets it.
  public final var attempt: Int { offer.attempt }

  /// Settles the item. Only a loop over `items`, or with `ack: .manual`, needs it.
  public final func ack() { offer.settler?.ack(offer.token) }
  /// Settles the item unused.
  public final func discard() { offer.settler?.discard(offer.token) }
}

/// How an event reached the client.
public enum Source: String, Codable, Sendable {
  case initial, live, replay
  /// A latest value, read again.
  case refresh
  /// Consumed in an earlier run, and shown again by `replay()`.
  case journal
}

/// One lock for all items, since making one for each would cost more than waiting for this.
private let decodedEvents = Locked(())

public final class EventItem<Event: Decodable & Sendable>: ItemBase, Identifiable,
  @unchecked Sendable
{
  /// Guarded by `decodedEvents`.
  private var decoded: Event?
  let bytes: EventBytes

  init(_ offer: Offer, _ bytes: EventBytes) {
    self.bytes = bytes
    super.init(offer: offer)
  }

  /// Decoded on first use. Throws `badEvent` if the JSON does not fit the type.
  public var event: Event {
    get throws {
      if let event = decodedEvents.with({ _ in decoded }) { return event }
      let event = try scanned ?? (fromJSON(bytes.json, orThrow: .badEvent) as Event)
      decodedEvents.with { _ in if decoded == nil { decoded = event } }
      return event
    }
  }

  private var scanned: Event? {
    guard let type = Event.self as? any Scannable.Type else { return nil }
    return bytes.json.withUnsafeBytes { type.init(scanning: JSONSpan(bytes: $0)) as? Event }
  }

  /// The event's JSON, with every digit of its numbers.
  public var raw: String { String(decoding: bytes.json, as: UTF8.self) }
  public var id: String { bytes.id }
  public var source: Source { offer.source }
  public var server: String { bytes.server }
  /// In a custom protocol; otherwise empty.
  public var topic: String { bytes.topic }
  /// As text, so that no digit is lost. Empty if the event has none.
  public var cursor: String { bytes.cursor }
}

/// Later releases may add reasons.
public struct GapReason: RawRepresentable, Hashable, Codable, Sendable {
  public let rawValue: String

  public init(rawValue: String) { self.rawValue = rawValue }

  public static let crowded = Self(rawValue: "crowded")
  public static let unordered = Self(rawValue: "unordered")
  public static let refused = Self(rawValue: "refused")
  public static let unreadable = Self(rawValue: "unreadable")
  public static let maxCatchUp = Self(rawValue: "maxCatchUp")
  public static let cursorTooOld = Self(rawValue: "cursorTooOld")
  public static let skipped = Self(rawValue: "skipped")
  public static let epochChanged = Self(rawValue: "epochChanged")
  public static let noCursor = Self(rawValue: "noCursor")
  public static let overflow = Self(rawValue: "overflow")
}

/// Events from `from` to `to`, in the protocol's cursor unit, may be missing.
public final class GapItem<Cursor: Decodable & Sendable>: ItemBase, @unchecked Sendable {
  private let gap: Gap

  init(_ offer: Offer, _ gap: Gap) {
    self.gap = gap
    super.init(offer: offer)
  }

  /// A protocol's `Cursor` is either `String` or `Int64`.
  private func cursor(_ text: String) -> Cursor? {
    text as? Cursor ?? Int64(text).flatMap { $0 as? Cursor }
  }

  /// Nil where a custom protocol knows no bound.
  public var from: Cursor? { gap.from.flatMap(cursor) }
  public var to: Cursor? { gap.to.flatMap(cursor) }
  public var reason: GapReason { gap.reason }
  /// The loss is possible, not proven.
  public var suspected: Bool { gap.suspected }
  public var server: String { gap.server }
  /// In a custom protocol.
  public var topic: String? { gap.topic }
}

public final class CaughtUpItem: ItemBase, @unchecked Sendable {
  /// Servers that could not be read. Another `caughtUp` follows when one has been.
  public let unreachable: [String]
  /// In a custom protocol, the topics that the server keeps refusing.
  public let topics: [String]

  init(_ offer: Offer, unreachable: [String], topics: [String]) {
    self.unreachable = unreachable
    self.topics = topics
    super.init(offer: offer)
  }
}

/// How a write ended that no caller was waiting for.
public final class ResultItem<Value: Decodable & Sendable>: ItemBase, Identifiable,
  @unchecked Sendable
{
  private let outcome: WriteOutcome

  package init(_ offer: Offer) throws {
    guard case .result(let outcome) = offer.body else {
      throw RestitchError(.hostFailed, "the results of writes held another kind of item")
    }
    self.outcome = outcome
    super.init(offer: offer)
  }

  public var id: String { outcome.id }
  public var source: Source { offer.source }
  /// The call was cancelled, and this is what was known by then.
  public var partial: Bool { outcome.partial }
  public var result: Value? { outcome.result as? Value }
  public var error: RestitchError? { outcome.error }
}
