internal import RestitchNative

/// The answer to one request, which may come before anyone waits for it. The first one counts.
final class Answer<Value: Sendable>: Sendable {
  typealias Outcome = Result<Value, any Error>
  typealias Observer = @Sendable (Outcome) -> Void

  private let state = Locked<(outcome: Outcome?, observers: [Observer])>((nil, []))

  var isKnown: Bool { state.with { $0.outcome != nil } }
  var hasSucceeded: Bool { (try? state.value.outcome?.get()) != nil }

  /// Returns whether this was the first.
  @discardableResult
  func give(_ outcome: Outcome) -> Bool {
    let before = state.with { state in
      defer { state = (state.outcome ?? outcome, []) }
      return state
    }
    for observer in before.observers { observer(outcome) }
    return before.outcome == nil
  }

  func observe(_ observer: @escaping Observer) {
    let known = state.with { state in
      if state.outcome == nil { state.observers.append(observer) }
      return state.outcome
    }
    if let known { observer(known) }
  }

  /// Ignores cancellation.
  @discardableResult
  func wait() async throws -> Value {
    try await withCheckedThrowingContinuation { waiter in observe { waiter.resume(with: $0) } }
  }

  /// For a close that nobody waits for: its failure goes to `onError`.
  func reportFailure(to report: @escaping @Sendable (RestitchError) -> Void) {
    observe { if case .failure(let error as RestitchError) = $0 { report(error) } }
  }
}

/// How the core gives an answer.
final class Waiter: NativeWaiter {
  let answer = Answer<NativeResponse>()
  private let causes: Causes

  init(_ causes: Causes) { self.causes = causes }

  func done(response: NativeResponse) { answer.give(.success(response)) }
  func failed(fault: NativeFault) { answer.give(.failure(causes.error(fault))) }
}
