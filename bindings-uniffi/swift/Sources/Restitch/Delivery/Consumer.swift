internal import RestitchNative

/// Whoever keeps a subscription's items until the core starts them.
protocol Holder: AnyObject {
  func hold(_ items: [NativeItem], forgetting: Bool)
}

/// Asks the core what a loop or its handlers do next. One task uses it, and the core calls `hold`
/// only from inside that task's `next`.
final class Consumer<Element>: Holder {
  enum Next {
    case start(Offer, Element)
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
  private var held: [Int64: (Offer, Element)] = [:]
  private var checkpoint = Checkpoint()
  private var buildFailure: (any Error)?

  /// `build` is called for each batch as it arrives.
  init(_ reader: Reader, build: @escaping ([Offer]) throws -> [Element]) {
    self.reader = reader
    self.build = build
    reader.holder = self
  }

  func hold(_ items: [NativeItem], forgetting: Bool) {
    if forgetting { held.removeAll() }
    let offers = items.map { item in
      checkpoint = checkpoint.followed(by: item)
      return Offer(reader: reader, native: item, checkpoint: checkpoint)
    }
    do {
      for taken in zip(offers, try build(offers)) { held[taken.0.token] = taken }
    } catch {
      buildFailure = error
    }
  }

  func next() throws -> Next {
    if reader.isDetached { return .done }
    let token = try typed(cause: reader.lastThrown) { try reader.core.next(sub: reader.sub) }
    if let buildFailure { throw buildFailure }
    switch Signal(rawValue: token) {
    case .yield: return .yield
    case .wait: return .wait
    case .done: return .done
    case nil:
      guard let (offer, element) = held.removeValue(forKey: token) else {
        throw RestitchError(.hostFailed, "the core started an item that is not held")
      }
      return .start(offer, element)
    }
  }
}
