import Foundation
internal import RestitchNative

/// An item that a consumer holds until the core starts it.
struct Offer: Sendable {
  let reader: Reader
  let native: NativeItem
  let checkpoint: Checkpoint

  var token: Int64 { native.token }
}

/// An item's checkpoint, as a step from an earlier one. Its text is put together only when it is
/// asked for.
final class Checkpoint: @unchecked Sendable {
  /// Only `deinit` changes it.
  private var previous: Checkpoint?
  private let step: Data

  init(previous: Checkpoint? = nil, step: Data = Data()) {
    self.previous = previous
    self.step = step
  }

  /// Freeing a long chain by recursion would overflow the stack.
  deinit {
    var next = previous.take()
    while isKnownUniquelyReferenced(&next) { next = next?.previous.take() }
  }

  var text: String {
    checkpointText(steps: sequence(first: self) { $0.previous }.map(\.step).reversed())
  }

  func followed(by item: NativeItem) -> Checkpoint {
    if item.startsCheckpoint { return Checkpoint(step: item.checkpointStep) }
    return item.checkpointStep.isEmpty
      ? self : Checkpoint(previous: self, step: item.checkpointStep)
  }
}
