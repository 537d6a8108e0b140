import Foundation
internal import RestitchNative

/// Asks the core what a loop or its handlers do next. One task uses it, and the core calls `hold`
/// only from inside that task's `next`.
final class Consumer: Holder {
  enum Next {
    case start(Offer)
    case wait
    case yield
    case done
  }

  /// What the core gives in place of an item's token.
  private enum Signal: Int64 {
    case yield = -1
    case wait = -2
    case done = -3
  }

  private let reader: Reader
  private let prepare: (([Offer], _ forgetting: Bool) throws -> Void)?
  private var batches: BatchReader
  /// Last first, since they mostly start in order.
  private var held: [Offer] = []
  private var lastToken: Int64 = -1
  private var holdFailure: (any Error)?

  /// `prepare` sees each batch as it arrives.
  init(_ reader: Reader, prepare: (([Offer], _ forgetting: Bool) throws -> Void)? = nil) {
    self.reader = reader
    self.prepare = prepare
    batches = BatchReader(reader)
    reader.allowance.setHolder(self)
  }

  func hold(_ batch: Data, bodies: [NativeBody], forgetting: Bool) {
    if forgetting { held.removeAll() }
    do {
      let offers = try batches.read(batch, bodies: bodies)
      held.insert(contentsOf: offers.reversed(), at: 0)
      try prepare?(offers, forgetting)
    } catch {
      holdFailure = error
    }
  }

  /// The next event, if the core has allowed it ahead. For a handler, this acknowledges the last.
  func goOn() -> Offer? { reader.allowance.startNext() ? take(lastToken + 1) : nil }

  func next() throws -> Next {
    if reader.isDetached { return .done }
    let token = try typed(as: reader.error) { try reader.core.next(sub: reader.sub) }
    if let holdFailure { throw holdFailure }
    switch Signal(rawValue: token) {
    case .yield: return .yield
    case .wait: return .wait
    case .done: return .done
    case nil:
      guard let offer = take(token) else {
        throw RestitchError(.hostFailed, "the core started an item that is not held")
      }
      return .start(offer)
    }
  }

  /// For a loop. Nil once the subscription has ended or the task is cancelled.
  func nextOffer() async throws -> Offer? {
    while !Task.isCancelled {
      if let offer = goOn() { return offer }
      switch try next() {
      case .start(let offer): return offer
      case .wait: await reader.wakeup.waitUnlessCancelled()
      case .yield: await Task.yield()
      case .done: return nil
      }
    }
    return nil
  }

  private func take(_ token: Int64) -> Offer? {
    lastToken = token
    return held.lastIndex { $0.token == token }.map { held.remove(at: $0) }
  }
}
