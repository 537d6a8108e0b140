import Foundation
internal import RestitchNative

/// Where named subscriptions and the outbox live. Clients may share one, and never close it.
public struct Store: Sendable {
  var native: NativeStore?
  var custom: (any CustomStore)?

  /// The default store. It outlives a client that it is passed to, but not the process.
  public static func memory() -> Store { Store(native: .memory()) }

  /// Opens or creates a database file. A file has one owner at a time: a second gets `storeLocked`.
  ///
  /// - Parameters:
  ///   - protection: On iOS. Nil leaves the class that the file has, or gets from the app.
  ///   - excludedFromBackup: On Apple systems. A restored file would send an old outbox again.
  public static func file(
    at url: URL, protection: StoreProtection? = nil, excludedFromBackup: Bool = true
  ) async throws -> Store {
    guard url.isFileURL else { throw RestitchError.invalid("url", "must be a file URL") }
    let opened = Answer<Store>()
    // Opening blocks, which a task's thread must not.
    DispatchQueue.global().async {
      opened.give(Result { try open(url, protection, excludedFromBackup) })
    }
    return try await opened.wait()
  }

  private static func open(_ url: URL, _ protection: StoreProtection?, _ excludedFromBackup: Bool)
    throws -> Store
  {
    let native: NativeStore = try typed { try .file(path: url.path) }
    do {
      try setAttributes(of: url, protection: protection, excludedFromBackup: excludedFromBackup)
    } catch {
      throw RestitchError(.storeFailed, "\(url.path): \(messageOf(error))", cause: error)
    }
    return Store(native: native)
  }

  /// A store on the app's own database.
  public static func custom(_ store: some CustomStore) -> Store { Store(custom: store) }

  /// Gives up a built-in store. Its clients keep it until they have closed and committed.
  public func close() { native?.shut() }
}

/// An app's own store. Values are opaque. Throw a ``RestitchError`` with a `store` code to say what
/// went wrong; anything else counts as `storeFailed`.
public protocol CustomStore: Sendable {
  /// Every record whose key starts with the prefix.
  func load(prefix: String) async throws -> [String: Data]
  /// Writes all of it durably, or none of it. One client has one commit in flight.
  func commit(puts: [String: Data], deletes: [String]) async throws
  /// Takes a name and returns its release, which must not block. If another client holds it, either
  /// throw `storeLocked` or wait until it is free or the task is cancelled. A holder that dies must
  /// lose it.
  func lock(name: String) async throws -> @Sendable () -> Void
}
