internal import RestitchNative

/// What the core shares with one subscription's consumer: wake-ups, interrupts and settling.
final class Reader: Settler {
  private struct State {
    var isInterrupted = false
    var onInterrupt: (@Sendable () -> Void)?
    /// The subscription's id may belong to a later reader by now.
    var isDetached = false
    var finalStats: Stats?
    var failedStatus: SubscriptionStatus?
    var lastThrown: (any Error)?
  }

  let core: NativeClient
  let sub: UInt32
  let causes: Causes
  let wakeup = Wakeup()
  let allowance = Allowance()
  /// The answer to its close, once that has begun.
  let closing = Locked<Answer<NativeResponse>?>(nil)
  /// It or its client has begun to close.
  let isClosing = Locked(false)
  private let state = Locked(State())

  init(core: NativeClient, sub: UInt32, causes: Causes) {
    self.core = core
    self.sub = sub
    self.causes = causes
  }

  var isDetached: Bool { state.with { $0.isDetached } }
  /// The figures as they were when the close began.
  var finalStats: Stats? { state.with { $0.finalStats } }
  /// The status of a subscription that had failed when the close began.
  var failedStatus: SubscriptionStatus? { state.with { $0.failedStatus } }
  /// What the handler last threw, as the cause of `handlerFailed`.
  var lastThrown: (any Error)? {
    get { state.with { $0.lastThrown } }
    set { state.with { $0.lastThrown = newValue } }
  }

  func keep(_ stats: Stats?) { state.with { $0.finalStats = stats ?? $0.finalStats } }

  func keepIfFailed(_ status: SubscriptionStatus?) {
    if status?.phase == .failed { state.with { $0.failedStatus = status } }
  }

  func error(_ fault: NativeFault) -> RestitchError {
    fault.code == ErrorCode.handlerFailed.rawValue
      ? RestitchError(fault, cause: lastThrown) : causes.error(fault)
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
    wakeup.wake()
  }

  func ack(_ token: Int64) {
    if !isDetached, allowance.queueAck(token) { core.expectAcks(sub: sub) }
  }

  func discard(_ token: Int64) { settle(token, .discard) }

  /// Unlike `ack`, it takes effect before it returns, which frees a handler's lane.
  func finish(_ token: Int64) {
    if !isDetached { core.ack(sub: sub, token: token) }
  }

  func settle(_ token: Int64, _ outcome: NativeOutcome) {
    if !isDetached { core.settle(sub: sub, token: token, outcome: outcome) }
  }
}
