import Foundation
internal import RestitchNative

/// What a subscription delivers. Later releases may add cases, so end a `switch` with
/// `@unknown default`.
public enum Item<Event: Decodable & Sendable, Cursor: Decodable & Sendable>: Sendable {
  case event(EventItem<Event>)
  case gap(GapItem<Cursor>)
  case caughtUp(CaughtUpItem)

  init(_ offer: Offer) throws {
    switch offer.kind {
    case .event: self = .event(EventItem(offer))
    case .gap: self = .gap(try GapItem(offer))
    case .caughtUp: self = .caughtUp(try CaughtUpItem(offer))
    case .result, nil: throw RestitchError(.hostFailed, "the core offered an unknown item")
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

  /// Settles the item. Only `ack: .manual` needs it.
  public func ack() { base.ack() }
  /// Settles the item unused.
  public func discard() { base.discard() }
}

/// What every kind of item has.
public class ItemBase: @unchecked Sendable {
  let offer: Offer

  init(offer: Offer) { self.offer = offer }

  /// The app may have seen this item before.
  public final var redelivered: Bool { offer.redelivered }
  /// Pass it as `start` to miss nothing after this item. Nostr also repeats its resume window.
  public final var checkpoint: String { checkpointText(checkpoint: offer.data(.checkpoint)) }
  /// 1 the first time that a handler gets it.
  public final var attempt: Int { offer.attempt }

  /// Settles the item. Only `ack: .manual` needs it.
  public final func ack() { offer.reader.ack(offer) }
  /// Settles the item unused.
  public final func discard() { offer.reader.settle(offer, .discard) }
}

/// How an event reached the client.
public enum Source: String, Codable, Sendable {
  case initial, live, replay
  /// A latest value, read again.
  case refresh
  /// Consumed in an earlier run, and shown again by `replay()`.
  case journal
}

public final class EventItem<Event: Decodable & Sendable>: ItemBase, Identifiable,
  @unchecked Sendable
{
  private let decoded = Locked<Event?>(nil)

  init(_ offer: Offer) { super.init(offer: offer) }

  /// Decoded on first use. Throws `badEvent` if the JSON does not fit the type.
  public var event: Event {
    get throws {
      if let event = decoded.value { return event }
      let event: Event = try fromJSON(offer.data(.payload), orThrow: .badEvent)
      decoded.with { $0 = event }
      return event
    }
  }

  /// The event's JSON, with every digit of its numbers.
  public var raw: String { offer.text(.payload) }
  public var id: String { offer.text(.id) }
  public var source: Source { offer.source }
  public var server: String { offer.text(.server) }
  /// In a custom protocol; otherwise empty.
  public var topic: String { offer.text(.topic) }
  /// As text, so that no digit is lost. Empty if the event has none.
  public var cursor: String { offer.text(.cursor) }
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
  private struct Payload: Decodable {
    let from: Cursor?
    let to: Cursor?
    let reason: GapReason
    let suspected: Bool
    let server: String
    let topic: String?
  }

  private let payload: Payload

  init(_ offer: Offer) throws {
    payload = try fromJSON(offer.data(.payload))
    super.init(offer: offer)
  }

  /// Nil where a custom protocol knows no bound.
  public var from: Cursor? { payload.from }
  public var to: Cursor? { payload.to }
  public var reason: GapReason { payload.reason }
  /// The loss is possible, not proven.
  public var suspected: Bool { payload.suspected }
  public var server: String { payload.server }
  /// In a custom protocol.
  public var topic: String? { payload.topic }
}

public final class CaughtUpItem: ItemBase, @unchecked Sendable {
  private struct Payload: Decodable {
    let unreachable: [String]
    let topics: [String]?
  }

  /// Servers that could not be read. Another `caughtUp` follows when one has been.
  public let unreachable: [String]
  /// In a custom protocol, the topics that the server keeps refusing.
  public let topics: [String]

  init(_ offer: Offer) throws {
    let payload: Payload = try fromJSON(offer.data(.payload))
    unreachable = payload.unreachable
    topics = payload.topics ?? []
    super.init(offer: offer)
  }
}

/// How a write ended that no caller was waiting for.
public final class ResultItem<Value: Decodable & Sendable>: ItemBase, Identifiable,
  @unchecked Sendable
{
  private struct Payload: Decodable {
    let id: String
    let partial: Bool
    let result: Value?
    let error: RestitchError?
  }

  private let payload: Payload

  init(_ offer: Offer) throws {
    payload = try fromJSON(offer.data(.payload))
    super.init(offer: offer)
  }

  public var id: String { payload.id }
  public var source: Source { offer.source }
  /// The call was cancelled, and this is what was known by then.
  public var partial: Bool { payload.partial }
  public var result: Value? { payload.result }
  public var error: RestitchError? { payload.error }
}
