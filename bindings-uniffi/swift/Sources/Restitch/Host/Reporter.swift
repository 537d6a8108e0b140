import Foundation

/// Calls `onError` in order and off the core's path, or without one writes to the system's log.
final class Reporter: Sendable {
  /// A server that sends nothing but bad frames must not fill memory behind a slow `onError`.
  private static let mostWaiting = 1000

  private let onError: (@Sendable (RestitchError) -> Void)?
  private let queue = DispatchQueue(label: "restitch.onError")
  private let waiting = Locked(0)
  private let lastThrown = Locked<String?>(nil)

  init(onError: (@Sendable (RestitchError) -> Void)?) { self.onError = onError }

  func report(_ error: RestitchError) {
    guard let onError else { return log(error) }
    let hasRoom = waiting.with { count in
      defer { count = min(count + 1, Self.mostWaiting) }
      return count < Self.mostWaiting
    }
    guard hasRoom else { return }
    queue.async { [waiting] in
      waiting.with { $0 -= 1 }
      onError(error)
    }
  }

  private func log(_ error: RestitchError) {
    // The core tells each cause once, but it never sees what a callback threw.
    if error.code == .hostFailed, lastThrown.exchange(error.message) == error.message { return }
    let parts = ["restitch", error.code.rawValue, error.server, error.message]
    NSLog("%@", parts.compactMap { $0 }.joined(separator: ": "))
  }
}
