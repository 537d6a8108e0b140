internal import RestitchNative

/// What the core shares with one subscription's consumer: wake-ups, interrupts and settling.
final class Reader: Sendable {
  private struct State {
    var isWoken = false
    var waiter: CheckedContinuation<Void, Never>?
    var isInterrupted = false
    var onInterrupt: (@Sendable () -> Void)?
    /// The subscription's id may belong to a later reader by now.
    var isDetached = false
    var finalStats: Stats?
    var lastThrown: (any Error)?
    weak var holder: (any Holder)?
  }

  let core: NativeClient
  let sub: UInt32
  private let state = Locked(State())

  init(core: NativeClient, sub: UInt32) {
    self.core = core
    self.sub = sub
  }

  var isDetached: Bool { state.with { $0.isDetached } }
  /// The figures as they were when the close began.
  var finalStats: Stats? { state.with { $0.finalStats } }
  /// What the handler last threw, as the cause of `handlerFailed`.
  var lastThrown: (any Error)? {
    get { state.with { $0.lastThrown } }
    set { state.with { $0.lastThrown = newValue } }
  }
  var holder: (any Holder)? {
    get { state.with { $0.holder } }
    set { state.with { $0.holder = newValue } }
  }

  func keep(_ stats: Stats?) { state.with { $0.finalStats = stats ?? $0.finalStats } }

  /// Returns at once if a wake-up came since the last wait. Ignores cancellation.
  func wait() async {
    await withCheckedContinuation { waiter in
      let wasWoken = state.with { state in
        defer { state.isWoken = false }
        if !state.isWoken { state.waiter = waiter }
        return state.isWoken
      }
      if wasWoken { waiter.resume() }
    }
  }

  func wake() {
    let waiter = state.with { state in
      defer { state.waiter = nil }
      state.isWoken = state.waiter == nil
      return state.waiter
    }
    waiter?.resume()
  }

  func interrupt() {
    let act = state.with { state in
      state.isInterrupted = true
      return state.onInterrupt
    }
    act?()
  }

  func onInterrupt(_ act: (@Sendable () -> Void)?) {
    let isLate = state.with { state in
      state.onInterrupt = act
      return state.isInterrupted
    }
    if isLate { act?() }
  }

  func detach() {
    state.with { $0.isDetached = true }
    wake()
  }

  func ack(_ offer: Offer) {
    if !isDetached { core.ack(sub: sub, token: offer.token) }
  }

  func settle(_ offer: Offer, _ outcome: NativeOutcome) {
    if !isDetached { core.settle(sub: sub, token: offer.token, outcome: outcome) }
  }
}
