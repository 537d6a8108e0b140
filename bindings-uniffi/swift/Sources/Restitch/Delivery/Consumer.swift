import Foundation
internal import RestitchNative

/// Asks the core what a loop or its handlers do next. One task uses it, and the core calls `hold`
/// only from inside that task's `next`.
final class Consumer<Element>: Holder {
  enum Next {
    case start(Int64, Element)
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
  private let build: ([Offer]) throws -> [Element]
  private var batches: BatchReader
  private var held: [Int64: Element] = [:]
  private var lastToken: Int64 = -1
  private var buildFailure: (any Error)?

  /// `build` is called for each batch as it arrives.
  init(_ reader: Reader, build: @escaping ([Offer]) throws -> [Element]) {
    self.reader = reader
    self.build = build
    batches = BatchReader(reader)
    reader.allowance.setHolder(self)
  }

  func hold(_ batch: Data, bodies: [NativeBody], forgetting: Bool) {
    if forgetting { held.removeAll() }
    do {
      let offers = try batches.read(batch, bodies: bodies)
      for (offer, element) in zip(offers, try build(offers)) { held[offer.token] = element }
    } catch {
      buildFailure = error
    }
  }

  /// The next event, if the core has allowed it ahead. For a handler, this acknowledges the last.
  func goOn() -> (token: Int64, element: Element)? {
    guard reader.allowance.startNext() else { return nil }
    lastToken += 1
    return held.removeValue(forKey: lastToken).map { (lastToken, $0) }
  }

  func next() throws -> Next {
    if reader.isDetached { return .done }
    let token = try typed(as: reader.error) { try reader.core.next(sub: reader.sub) }
    if let buildFailure { throw buildFailure }
    switch Signal(rawValue: token) {
    case .yield: return .yield
    case .wait: return .wait
    case .done: return .done
    case nil:
      guard let element = held.removeValue(forKey: token) else {
        throw RestitchError(.hostFailed, "the core started an item that is not held")
      }
      lastToken = token
      return .start(token, element)
    }
  }

  /// For a loop. Nil once the subscription has ended or the task is cancelled.
  func nextElement() async throws -> Element? {
    while !Task.isCancelled {
      if let started = goOn() { return started.element }
      switch try next() {
      case .start(_, let element): return element
      case .wait: await reader.wakeup.waitUnlessCancelled()
      case .yield: await Task.yield()
      case .done: return nil
      }
    }
    return nil
  }
}
