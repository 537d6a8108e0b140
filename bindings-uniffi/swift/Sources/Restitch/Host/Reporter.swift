import Foundation

/// Calls `onError` and `log` in order and off the core's path. Without `onError`, problems go to the
/// system's log.
final class Reporter: Sendable {
  /// A server that sends nothing but bad frames must not fill memory behind a slow `onError`.
  private static let mostWaiting = 1000

  private let onError: (@Sendable (RestitchError) -> Void)?
  private let onLog: (@Sendable (LogEntry) -> Void)?
  private let queue = DispatchQueue(label: "restitch.onError")
  /// Counted apart, so that a busy log costs no error its place.
  private let waitingErrors = Locked(0)
  private let waitingEntries = Locked(0)
  private let lastThrown = Locked<String?>(nil)

  init(onError: (@Sendable (RestitchError) -> Void)?, log: (@Sendable (LogEntry) -> Void)?) {
    self.onError = onError
    onLog = log
  }

  func report(_ error: RestitchError) {
    guard let onError else { return tellTheSystem(error) }
    enqueue(among: waitingErrors) { onError(error) }
  }

  func log(_ entry: LogEntry) {
    if let onLog { enqueue(among: waitingEntries) { onLog(entry) } }
  }

  private func enqueue(among waiting: Locked<Int>, _ call: @escaping @Sendable () -> Void) {
    let hasRoom = waiting.with { count in
      defer { count = min(count + 1, Self.mostWaiting) }
      return count < Self.mostWaiting
    }
    guard hasRoom else { return }
    queue.async {
      waiting.with { $0 -= 1 }
      call()
    }
  }

  private func tellTheSystem(_ error: RestitchError) {
    // The core tells each cause once, but it never sees what a callback threw.
    if error.code == .hostFailed, lastThrown.exchange(error.message) == error.message { return }
    let parts = ["restitch", error.code.rawValue, error.server, error.message]
    NSLog("%@", parts.compactMap { $0 }.joined(separator: ": "))
  }
}
