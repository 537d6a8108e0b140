import Foundation
internal import RestitchNative

/// An item's checkpoint, as a step from an earlier one.
final class Checkpoint: LazyText, @unchecked Sendable {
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
}
