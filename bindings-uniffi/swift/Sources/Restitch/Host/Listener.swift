import Foundation
internal import RestitchNative

/// Hands the core's news to whoever waits for it. It decides nothing.
final class Listener: NativeListener {
  let currentStatus = ObservableStatus()
  let readers = Locked<[UInt32: Reader]>([:])
  /// Passes a problem to the app's `onError`, in order and off the core's thread.
  let onError: @Sendable (RestitchError) -> Void
  private let pending = Locked<[UInt32: Answer]>([:])

  init(onError: (@Sendable (RestitchError) -> Void)?) {
    self.onError = { [reporter = Reporter(onError: onError)] in reporter.report($0) }
  }

  func expect(_ request: UInt32) -> Answer {
    let answer = Answer()
    pending.with { $0[request] = answer }
    return answer
  }

  func answer(_ request: UInt32, _ outcome: Answer.Outcome) {
    pending.with { $0.removeValue(forKey: request) }?.give(outcome)
  }

  /// The client has closed.
  func finish() {
    currentStatus.finish()
    let released = readers.with { readers in
      defer { readers = [:] }
      return readers
    }
    for reader in released.values { reader.wake() }
  }

  func ready(sub: UInt32) { readers.with { $0[sub] }?.wake() }
  func interrupt(sub: UInt32) { readers.with { $0[sub] }?.interrupt() }
  func status(json: String) throws { currentStatus.publish(try fromJSON(json)) }
  func done(request: UInt32, json: String) { answer(request, .success(json)) }
  func failed(request: UInt32, fault: NativeFault) {
    answer(request, .failure(RestitchError(fault)))
  }
  func report(fault: NativeFault) { onError(RestitchError(fault)) }

  func brokeDown() {
    for reader in readers.value.values { reader.interrupt() }
    finish()
  }
}
