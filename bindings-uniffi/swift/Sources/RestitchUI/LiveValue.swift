import Observation
@_exported import RestitchAPI

/// The latest value of a list, a status or an outbox, for SwiftUI. It follows its source while
/// `watch()` runs, and keeps its value in between.
@available(iOS 17, macOS 14, *)
@MainActor @Observable
public final class LiveValue<Value: Sendable> {
  private typealias Show = @MainActor @Sendable (Value) -> Void

  public private(set) var value: Value
  /// What the source threw in the latest `watch()`. A list keeps its own, in `value.error`.
  public private(set) var error: (any Error)?
  private let follow: @Sendable (Show) async throws -> Void

  /// `values` is called anew for each `watch()`.
  public init<Values: AsyncSequence>(
    _ initial: Value, following values: @escaping @Sendable () -> Values
  ) where Values.Element == Value {
    value = initial
    follow = { show in for try await value in values() { await show(value) } }
  }

  public convenience init<Event, Cursor>(_ lists: EventLists<Event, Cursor>)
  where Value == EventList<Event, Cursor> {
    self.init(EventList()) { lists }
  }

  public convenience init(_ status: ObservableStatus) where Value == Status {
    self.init(status.current) { status }
  }

  public convenience init<Write, Result>(_ outbox: Outbox<Write, Result>) where Value == [Write] {
    self.init([]) { outbox.watch() }
  }

  /// Returns when the task is cancelled or the source ends. Call it in a view's `.task`.
  /// `onChange` gets each value that is shown.
  public func watch(onChange: @MainActor @Sendable (Value) -> Void = { _ in }) async {
    error = nil
    do {
      try await follow { value in
        self.value = value
        onChange(value)
      }
    } catch {
      if !Task.isCancelled { self.error = error }
    }
  }

  /// Returns the value once it meets the condition. It needs no clock, so a test can rely on it.
  @discardableResult
  public func wait(until condition: (Value) -> Bool) async throws -> Value {
    let changed = Wakeup()
    while !withObservationTracking({ condition(value) }, onChange: { changed.wake() }) {
      try Task.checkCancellation()
      await changed.waitUnlessCancelled()
    }
    return value
  }
}
