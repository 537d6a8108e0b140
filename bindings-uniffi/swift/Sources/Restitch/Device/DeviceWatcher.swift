import Foundation
internal import RestitchNative

#if canImport(Network)
  import Network
#endif

/// Passes on what the system knows about the network and the app's visibility.
final class DeviceWatcher: Sendable {
  /// By name, so that the package links no UI framework. These concern the whole app, so a
  /// rotation or a move between screens posts none.
  private static let notifications: [String: DeviceSignal] = [
    "UIApplicationWillEnterForegroundNotification": .foreground,
    "UIApplicationDidEnterBackgroundNotification": .background,
    "NSExtensionHostWillEnterForegroundNotification": .foreground,
    "NSExtensionHostDidEnterBackgroundNotification": .background,
    "NSApplicationDidBecomeActiveNotification": .foreground,
  ]
  /// It ends a background that was read from the app's state just as the app came forward.
  private static let becameActive = "UIApplicationDidBecomeActiveNotification"

  private let reference: CoreReference
  /// Nil under `stayConnected`.
  private let extraTime: ExtraTime?
  private let isInBackground = Locked(false)
  private let stoppers = Locked<[() -> Void]>([])

  init(_ reference: CoreReference, policy: BackgroundPolicy) {
    self.reference = reference
    guard case .pauseAfter(let grace) = policy else {
      extraTime = nil
      return
    }
    let time = ExtraTime { [isInBackground] in
      if isInBackground.value { reference.core?.restNow() }
    }
    reference.core?.restInBackground(graceMs: grace.milliseconds, lifecycle: time)
    extraTime = time
  }

  func start() {
    for (name, meaning) in Self.notifications { observe(name) { $0.signal(meaning) } }
    observe(Self.becameActive) { if $0.isInBackground.value { $0.signal(.foreground) } }
    #if canImport(Network)
      let monitor = NWPathMonitor()
      // A network that the user has denied to this app is unsatisfied too.
      monitor.pathUpdateHandler = { [weak self] path in
        self?.signal(path.status == .unsatisfied ? .offline : .online)
      }
      monitor.start(queue: DispatchQueue(label: "restitch.network"))
      stoppers.with { $0.append { monitor.cancel() } }
    #endif
    #if os(iOS)
      // An app that the system launches in the background gets no notification of that.
      DispatchQueue.main.async { [weak self] in
        if Self.isAppInBackground { self?.signal(.background) }
      }
    #endif
  }

  func signal(_ signal: DeviceSignal) {
    if signal == .background || signal == .foreground {
      isInBackground.exchange(signal == .background)
      extraTime?.end()
    }
    if signal == .background, !stoppers.value.isEmpty { extraTime?.begin() }
    reference.core?.signal(signal: signal.native)
  }

  /// Returns whether the client is going to rest.
  func cutGraceShort() -> Bool {
    guard extraTime != nil, isInBackground.value else { return false }
    reference.core?.restNow()
    return true
  }

  func stop() {
    while let stopper = stoppers.with({ $0.popLast() }) { stopper() }
    extraTime?.end()
  }

  private func observe(_ name: String, _ act: @escaping @Sendable (DeviceWatcher) -> Void) {
    let center = NotificationCenter.default
    let token = center.addObserver(forName: .init(name), object: nil, queue: nil) { [weak self] _ in
      self.map(act)
    }
    stoppers.with { $0.append { center.removeObserver(token) } }
  }

  #if os(iOS)
    /// An extension has no application of its own, and 2 is `UIApplication.State.background`.
    private static var isAppInBackground: Bool {
      guard !Bundle.main.bundlePath.hasSuffix(".appex"),
        let application = NSClassFromString("UIApplication") as? NSObject.Type
      else { return false }
      return application.value(forKeyPath: "sharedApplication.applicationState") as? Int == 2
    }
  #endif
}
