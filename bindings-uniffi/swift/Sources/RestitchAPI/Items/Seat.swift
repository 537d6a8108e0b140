/// An `Items` value, as its shares know it from one loop to the next. It is not given again what it
/// has acknowledged, and is told of what it can no longer be given.
final class Seat: Settler {
  private let state = Locked<(missed: Missed?, version: Int64)>((nil, 0))

  /// It comes in each loop until it is acknowledged.
  var gap: Offer? {
    let (missed, version) = state.value
    return missed.map {
      Offer(.gap($0.gap), token: version, settler: self, checkpoint: $0.checkpoint)
    }
  }

  func miss(_ more: Missed) { state.with { $0 = (more.joined(to: $0.missed), $0.version + 1) } }
  func ack(_ token: Int64) { state.with { if $0.version == token { $0.missed = nil } } }
  func discard(_ token: Int64) { ack(token) }
}

/// The range of the items that other readers have settled, and that are no longer kept.
struct Missed: Sendable {
  let checkpoint: Checkpoint
  private var server = ""
  /// The cursors of several topics have no common order, and a gap has no cursor. Those leave it nil.
  private var range: ClosedRange<Int64>?

  init(_ offer: Offer) {
    checkpoint = offer.checkpoint
    guard case .event(let event) = offer.body else { return }
    server = event.server
    if event.topic.isEmpty, let place = Int64(event.cursor) { range = place...place }
  }

  var gap: Gap {
    Gap(
      from: range.map { String($0.lowerBound) }, to: range.map { String($0.upperBound) },
      reason: .overflow, suspected: false, server: server, topic: nil)
  }

  func joined(to earlier: Missed?) -> Missed {
    guard var both = earlier else { return self }
    if let own = range, let other = both.range {
      both.range = min(own.lowerBound, other.lowerBound)...max(own.upperBound, other.upperBound)
    } else {
      both.range = nil
    }
    return both
  }
}
