import Foundation
internal import RestitchNative

/// Keeps the system from suspending the app until the client has committed and unlocked its file.
final class ExtraTime: NativeLifecycle {
  /// The app runs until the block returns. A call with true says that the time is up, and may come
  /// beside the first call or in its place.
  typealias Ask = @Sendable (@escaping @Sendable (_ hasExpired: Bool) -> Void) -> Void

  /// Unlike UIKit's background tasks, this works in an extension too.
  static let askTheSystem: Ask = { block in
    #if os(iOS)
      ProcessInfo.processInfo.performExpiringActivity(withReason: "restitch commit", using: block)
    #endif
  }

  /// The system ends an app that takes long once its time is up.
  private static let lastChance = DispatchTimeInterval.seconds(2)

  private let ask: Ask
  private let restNow: @Sendable () -> Void
  private let waiting = Locked<[DispatchGroup]>([])

  init(ask: @escaping Ask = askTheSystem, restNow: @escaping @Sendable () -> Void) {
    self.ask = ask
    self.restNow = restNow
  }

  func begin() {
    let awake = DispatchGroup()
    awake.enter()
    waiting.with { $0.append(awake) }
    ask { [self] hasExpired in
      guard hasExpired else { return awake.wait() }
      // The app may be back in the foreground by now.
      if awake.wait(timeout: .now()) == .success { return }
      restNow()
      _ = awake.wait(timeout: .now() + Self.lastChance)
      end()
    }
  }

  func end() { for awake in waiting.exchange([]) { awake.leave() } }
  func rested() { end() }
}
