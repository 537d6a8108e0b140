import Foundation
internal import RestitchNative

/// Hands the core's news to whoever waits for it. It decides nothing.
final class Listener: NativeListener {
  let currentStatus = ObservableStatus()
  let readers = Locked<[UInt32: Reader]>([:])
  /// Passes a problem to the app's `onError`, in order and off the core's thread.
  let onError: @Sendable (RestitchError) -> Void

  init(onError: (@Sendable (RestitchError) -> Void)?) {
    self.onError = { [reporter = Reporter(onError: onError)] in reporter.report($0) }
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

  func hold(sub: UInt32, forgets: Bool, items: [NativeItem]) {
    readers.with { $0[sub] }?.holder?.hold(items, forgetting: forgets)
  }

  func ready(sub: UInt32) { readers.with { $0[sub] }?.wake() }
  func interrupt(sub: UInt32) { readers.with { $0[sub] }?.interrupt() }
  func status(status: NativeStatus) { currentStatus.publish(Status(status)) }
  func report(fault: NativeFault) { onError(RestitchError(fault)) }

  func brokeDown() {
    for reader in readers.value.values { reader.interrupt() }
    finish()
  }
}
