/// Lets one task wait for news. A wake-up that comes before the wait is kept for it.
package final class Wakeup: Sendable {
  private let state = Locked<(isWoken: Bool, waiter: CheckedContinuation<Void, Never>?)>(
    (false, nil))

  package init() {}

  /// Ignores cancellation.
  package func wait() async {
    await withCheckedContinuation { waiter in
      let wasWoken = state.with { state in
        defer { state.isWoken = false }
        if !state.isWoken { state.waiter = waiter }
        return state.isWoken
      }
      if wasWoken { waiter.resume() }
    }
  }

  package func waitUnlessCancelled() async {
    await passingOnCancellation(wait) { self.wake() }
  }

  package func wake() {
    let waiter = state.with { state in
      defer { state.waiter = nil }
      state.isWoken = state.waiter == nil
      return state.waiter
    }
    waiter?.resume()
  }
}
