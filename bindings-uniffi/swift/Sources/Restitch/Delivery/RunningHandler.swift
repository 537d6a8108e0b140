/// Equal for as long as the code runs in one task.
var taskIdentity: Int? { withUnsafeCurrentTask { $0?.hashValue } }

/// Tells a call that it is made by a handler, which it must not wait for.
final class RunningHandler: @unchecked Sendable {
  @TaskLocal private static var current: RunningHandler?

  /// One lock for all, since a handler is marked for each item.
  private static let lock = Locked(())
  private static let graceSteps = 50
  private static let stepNanoseconds: UInt64 = 10_000_000

  private let reader: Reader
  private let task = taskIdentity
  /// A handler may run another subscription, whose handlers are then inside both.
  private let outer = RunningHandler.current.flatMap { $0.isRunning ? $0 : nil }
  private var hasReturned = false

  private var isRunning: Bool { Self.lock.with { _ in !hasReturned } }

  private init(_ reader: Reader) { self.reader = reader }

  static func mark(_ reader: Reader, during work: () async -> Bool) async -> Bool {
    let handler = RunningHandler(reader)
    defer { lock.with { _ in handler.hasReturned = true } }
    return await $current.withValue(handler, operation: work)
  }

  /// Whether a handler of a matching subscription waits for the calling task.
  static func isCalling(of matches: (Reader) -> Bool) async -> Bool {
    var next = current
    while let handler = next {
      if matches(handler.reader), await handler.waitsForThisTask() { return true }
      next = handler.outer
    }
    return false
  }

  /// Swift does not show whether a handler awaits a task that it began, except that it stays running.
  private func waitsForThisTask() async -> Bool {
    if task == taskIdentity { return isRunning }
    // A task of its own, since a cancelled one cannot sleep.
    return await Task {
      for _ in 0..<Self.graceSteps where isRunning {
        try? await Task.sleep(nanoseconds: Self.stepNanoseconds)
      }
      return isRunning
    }.value
  }
}
