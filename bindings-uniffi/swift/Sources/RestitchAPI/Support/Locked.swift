import Foundation

/// A value behind a lock. Never call the core or the app while holding it: both may call back.
///
/// Every item passes several of these, so it is inlined, and leaner than `NSLock`.
@usableFromInline
package final class Locked<Value>: @unchecked Sendable {
  @usableFromInline let mutex = UnsafeMutablePointer<pthread_mutex_t>.allocate(capacity: 1)
  @usableFromInline let unguarded = UnsafeMutablePointer<Value>.allocate(capacity: 1)

  package init(_ value: Value) {
    pthread_mutex_init(mutex, nil)
    unguarded.initialize(to: value)
  }

  deinit {
    unguarded.deinitialize(count: 1)
    unguarded.deallocate()
    pthread_mutex_destroy(mutex)
    mutex.deallocate()
  }

  @inlinable
  package var value: Value { with { $0 } }

  /// Returns the value that was there.
  @inlinable @discardableResult
  package func exchange(_ new: Value) -> Value {
    with { value in
      defer { value = new }
      return value
    }
  }

  @inlinable @discardableResult
  package func with<Result>(_ body: (inout Value) throws -> Result) rethrows -> Result {
    pthread_mutex_lock(mutex)
    defer { withExtendedLifetime(self) { _ = pthread_mutex_unlock(mutex) } }
    return try body(&unguarded.pointee)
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
