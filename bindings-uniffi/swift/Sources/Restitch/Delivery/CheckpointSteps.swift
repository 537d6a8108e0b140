import Foundation
internal import RestitchNative

/// The steps from one item's checkpoint to the next, for a row of items in one batch.
final class CheckpointSteps: CheckpointSource, @unchecked Sendable {
  /// Only `deinit` changes it.
  private var previous: CheckpointSteps?
  /// It grows only while its batch is read, before any of those items is handed out.
  private var bytes: [UInt8] = []

  /// Without `previous`, its first step is a whole checkpoint.
  init(after previous: CheckpointSteps? = nil) { self.previous = previous }

  /// Freeing a long chain by recursion would overflow the stack.
  deinit {
    var next = previous.take()
    while isKnownUniquelyReferenced(&next) { next = next?.previous.take() }
  }

  func add(_ step: UnsafeRawBufferPointer) -> Checkpoint {
    bytes.append(contentsOf: step)
    return Checkpoint(self, mark: bytes.count)
  }

  /// Where the next batch's steps go. An empty row adds no link, or a chain could grow for ever.
  var successor: CheckpointSteps { CheckpointSteps(after: bytes.isEmpty ? previous : self) }

  func text(at mark: Int) -> String {
    let earlier = sequence(first: self) { $0.previous }.dropFirst().map { Data($0.bytes) }
    return checkpointText(steps: earlier.reversed() + [Data(bytes[..<mark])])
  }
}
