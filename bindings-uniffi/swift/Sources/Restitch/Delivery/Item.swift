import Foundation
internal import RestitchNative

/// What a subscription delivers. Later releases may add cases, so end a `switch` with
/// `@unknown default`.
public enum Item<Event: Decodable & Sendable, Cursor: Decodable & Sendable>: Sendable {
  case event(EventItem<Event>)
  case gap(GapItem<Cursor>)
  case caughtUp(CaughtUpItem)

  init(_ offer: Offer) throws {
    switch offer.native.body {
    case .event(let event): self = .event(EventItem(offer, event))
    case .gap(let gap): self = .gap(GapItem(offer, gap))
    case .caughtUp(let unreachable, let topics):
      self = .caughtUp(CaughtUpItem(offer, unreachable: unreachable, topics: topics))
    case .write: throw RestitchError.mismatch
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
  public final var redelivered: Bool { offer.native.redelivered }
  /// Pass it as `start` to miss nothing after this item. Nostr also repeats its resume window.
  public final var checkpoint: String { offer.checkpoint.text }
  /// 1 the first time that a handler gets it.
  public final var attempt: Int { Int(offer.native.attempt) }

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
  private let native: NativeEvent

  init(_ offer: Offer, _ native: NativeEvent) {
    self.native = native
    super.init(offer: offer)
  }

  /// Decoded on first use. Throws `badEvent` if the JSON does not fit the type.
  public var event: Event {
    get throws {
      if let event = decoded.value { return event }
      let event: Event = try fromJSON(native.json, orThrow: .badEvent)
      decoded.with { $0 = event }
      return event
    }
  }

  /// The event's JSON, with every digit of its numbers.
  public var raw: String { String(decoding: native.json, as: UTF8.self) }
  public var id: String { label(.id) }
  public var source: Source { Source(offer.native.source) }
  public var server: String { label(.server) }
  /// In a custom protocol; otherwise empty.
  public var topic: String { label(.topic) }
  /// As text, so that no digit is lost. Empty if the event has none.
  public var cursor: String { label(.cursor) }

  private enum Label: Int { case id, server, topic, cursor }

  private func label(_ label: Label) -> String {
    native.labels.withUnsafeBytes { bytes in
      let labels = bytes.split(separator: 0xff, omittingEmptySubsequences: false)
      return String(decoding: labels[label.rawValue], as: UTF8.self)
    }
  }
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
  private let native: NativeGap

  init(_ offer: Offer, _ native: NativeGap) {
    self.native = native
    super.init(offer: offer)
  }

  /// A protocol's `Cursor` is either `String` or `Int64`.
  private func cursor(_ text: String) -> Cursor? {
    text as? Cursor ?? Int64(text).flatMap { $0 as? Cursor }
  }

  /// Nil where a custom protocol knows no bound.
  public var from: Cursor? { native.from.flatMap(cursor) }
  public var to: Cursor? { native.to.flatMap(cursor) }
  public var reason: GapReason { GapReason(rawValue: native.reason) }
  /// The loss is possible, not proven.
  public var suspected: Bool { native.suspected }
  public var server: String { native.server }
  /// In a custom protocol.
  public var topic: String? { native.topic }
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
  private let native: NativeWrite
  private let value: Value?

  init(_ offer: Offer, read: (NativeResponse) throws -> Value) throws {
    guard case .write(let write) = offer.native.body else { throw RestitchError.mismatch }
    native = write
    value = try write.response.map(read)
    super.init(offer: offer)
  }

  public var id: String { native.id }
  public var source: Source { Source(offer.native.source) }
  /// The call was cancelled, and this is what was known by then.
  public var partial: Bool { native.partial }
  public var result: Value? { value }
  public var error: RestitchError? { native.fault.map { RestitchError($0) } }
}
