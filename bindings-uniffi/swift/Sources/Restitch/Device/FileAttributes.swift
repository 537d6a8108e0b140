import Foundation

/// When iOS lets the app read a store's file. Other systems have no such classes.
public enum StoreProtection: Sendable {
  /// Only while the device is unlocked. A commit fails about 10 s after it is locked.
  case complete
  /// Also while it is locked, if the file was open before. A client that has paused in the
  /// background cannot open it again until the device is unlocked.
  case completeUnlessOpen
  /// From the first unlock after a restart, which background work needs.
  case completeUntilFirstUserAuthentication
  case unprotected

  #if os(iOS)
    fileprivate var type: FileProtectionType {
      switch self {
      case .complete: .complete
      case .completeUnlessOpen: .completeUnlessOpen
      case .completeUntilFirstUserAuthentication: .completeUntilFirstUserAuthentication
      case .unprotected: FileProtectionType.none
      }
    }
  #endif
}

func setAttributes(of file: URL, protection: StoreProtection?, excludedFromBackup: Bool) throws {
  #if os(iOS)
    if let protection {
      try FileManager.default.setAttributes(
        [.protectionKey: protection.type], ofItemAtPath: file.path)
    }
  #endif
  #if canImport(Darwin)
    var (file, values) = (file, URLResourceValues())
    values.isExcludedFromBackup = excludedFromBackup
    try file.setResourceValues(values)
  #endif
}
