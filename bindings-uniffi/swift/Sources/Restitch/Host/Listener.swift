import Foundation
internal import RestitchNative

/// Hands the core's news to whoever waits for it. It decides nothing.
final class Listener: NativeListener {
  let currentStatus = ObservableStatus()
  let readers = Locked<[UInt32: Reader]>([:])
  /// Passes a problem to the app's `onError`, in order and off the core's thread.
  let onError: @Sendable (RestitchError) -> Void
  let causes: Causes
  private let reporter: Reporter

  init(_ options: ConnectOptions, causes: Causes) {
    let reporter = Reporter(onError: options.onError, log: options.log)
    onError = { reporter.report($0) }
    self.reporter = reporter
    self.causes = causes
  }

  /// The client has closed.
  func finish() {
    currentStatus.finish()
    let released = readers.with { readers in
      defer { readers = [:] }
      return readers
    }
    for reader in released.values { reader.wakeup.wake() }
  }

  func ready(sub: UInt32) { readers.with { $0[sub] }?.wakeup.wake() }
  func interrupt(sub: UInt32) { readers.with { $0[sub] }?.interrupt() }
  func report(fault: NativeFault) { onError(causes.error(fault)) }
  func log(entry: NativeLogEntry) { reporter.log(LogEntry(entry)) }

  func status(status: NativeStatus) {
    if status.state == .closed {
      for reader in readers.value.values { reader.isClosing.exchange(true) }
    }
    currentStatus.publish(Status(status, causes))
  }

  func brokeDown() {
    for reader in readers.value.values { reader.interrupt() }
    finish()
  }
}
