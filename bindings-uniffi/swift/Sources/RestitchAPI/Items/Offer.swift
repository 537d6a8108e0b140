import Foundation

/// An item before it has the app's types, from the core or from a fake.
package struct Offer: Sendable {
  package enum Body: Sendable {
    case event(EventBytes)
    case gap(Gap)
    case caughtUp(unreachable: [String], topics: [String])
    case result(WriteOutcome)
  }

  /// Apart, so that a copy of an offer is cheap.
  private final class Content: Sendable {
    let body: Body
    let attempt: Int
    let checkpoint: Checkpoint

    init(_ body: Body, attempt: Int, checkpoint: Checkpoint) {
      self.body = body
      self.attempt = attempt
      self.checkpoint = checkpoint
    }
  }

  private let content: Content
  /// Nil where there is nothing left to settle.
  package var settler: (any Settler)?
  package var token: Int64
  package var source: Source
  package var redelivered: Bool

  var body: Body { content.body }
  var attempt: Int { content.attempt }
  var checkpoint: Checkpoint { content.checkpoint }

  package init(
    _ body: Body, token: Int64 = 0, settler: (any Settler)? = nil, source: Source = .live,
    redelivered: Bool = false, attempt: Int = 1, checkpoint: Checkpoint
  ) {
    content = Content(body, attempt: attempt, checkpoint: checkpoint)
    self.token = token
    self.settler = settler
    self.source = source
    self.redelivered = redelivered
  }

  var size: Int { if case .event(let event) = body { event.json.count } else { 0 } }

  /// Equal for two deliveries of one event or gap.
  var identity: AnyHashable? {
    switch body {
    case .event(let event): event.identity
    case .gap(let gap): gap
    case .caughtUp, .result: nil
    }
  }
}

package protocol Settler: AnyObject, Sendable {
  func ack(_ token: Int64)
  func discard(_ token: Int64)
}

/// Its text is put together only when it is asked for.
package struct Checkpoint: Sendable {
  private let source: any CheckpointSource
  private let mark: Int

  package init(_ source: any CheckpointSource, mark: Int) {
    self.source = source
    self.mark = mark
  }

  var text: String { source.text(at: mark) }
}

package protocol CheckpointSource: AnyObject, Sendable {
  func text(at mark: Int) -> String
}

/// An event's labels and JSON in one piece of UTF-8, which is decoded only when the app reads it.
package struct EventBytes: Sendable {
  package typealias Ends = (id: UInt32, server: UInt32, topic: UInt32, cursor: UInt32)

  private let bytes: Data
  private let ends: Ends
  private let jsonStart: UInt32

  package init(_ bytes: Data, ends: Ends, jsonStart: UInt32) {
    self.bytes = bytes
    self.ends = ends
    self.jsonStart = jsonStart
  }

  var id: String { text(0, ends.id) }
  var server: String { text(ends.id, ends.server) }
  var topic: String { text(ends.server, ends.topic) }
  var cursor: String { text(ends.topic, ends.cursor) }
  var json: Data { bytes[Int(jsonStart)...] }

  /// A custom protocol's ids and cursors may start over, so there the content counts too.
  var identity: [String]? {
    if ends.topic == ends.server, ends.id > 0 { return [id] }
    let hasLabel = ends.id > 0 || ends.cursor > ends.topic
    return hasLabel ? [topic, id, cursor, String(decoding: json, as: UTF8.self)] : nil
  }

  private func text(_ start: UInt32, _ end: UInt32) -> String {
    String(decoding: bytes[Int(start)..<Int(end)], as: UTF8.self)
  }
}

package struct Gap: Hashable, Sendable {
  package let from: String?
  package let to: String?
  package let reason: GapReason
  package let suspected: Bool
  package let server: String
  package let topic: String?

  package init(
    from: String?, to: String?, reason: GapReason, suspected: Bool, server: String, topic: String?
  ) {
    self.from = from
    self.to = to
    self.reason = reason
    self.suspected = suspected
    self.server = server
    self.topic = topic
  }
}

package struct WriteOutcome: Sendable {
  let id: String
  let partial: Bool
  let result: (any Sendable)?
  let error: RestitchError?

  package init(id: String, partial: Bool, result: (any Sendable)?, error: RestitchError?) {
    self.id = id
    self.partial = partial
    self.result = result
    self.error = error
  }
}

/// What one loop reads. Letting go of it closes it.
package protocol OfferSource: AnyObject, Sendable {
  /// Nil once it has ended or the task is cancelled. Items can be settled until it is closed.
  func next() async throws -> Offer?
  /// Nil where `next` might wait or fail.
  func nextIfReady() -> Offer?
  /// Any thread may call this.
  func close()
}

/// One open subscription.
package protocol SubscriptionSource: OfferSource {
  /// Its last `caughtUp` has been read, and still holds.
  var isCaughtUp: Bool { get }
  /// It or its client has begun to close.
  var isClosed: Bool { get }
  /// Returns when it has closed or the task is cancelled.
  func watchStatus(_ show: @Sendable (SubscriptionStatus) -> Void) async
}
