import Foundation

/// A value behind a lock. Never call the core or the app while holding it: both may call back.
package final class Locked<Value>: @unchecked Sendable {
  private let lock = NSLock()
  private var unguarded: Value

  package init(_ value: Value) { unguarded = value }

  package var value: Value { with { $0 } }

  /// Returns the value that was there.
  @discardableResult
  package func exchange(_ new: Value) -> Value {
    with { value in
      defer { value = new }
      return value
    }
  }

  @discardableResult
  package func with<Result>(_ body: (inout Value) throws -> Result) rethrows -> Result {
    lock.lock()
    defer { lock.unlock() }
    return try body(&unguarded)
  }
}

/// Runs `work`, and `onCancel` if the task is cancelled meanwhile. That runs on another thread,
/// because the runtime holds the task's lock during a cancellation handler.
package func passingOnCancellation<Value>(
  _ work: () async throws -> Value, onCancel: @escaping @Sendable () -> Void
) async rethrows -> Value {
  try await withTaskCancellationHandler(operation: work) {
    DispatchQueue.global().async(execute: onCancel)
  }
}
