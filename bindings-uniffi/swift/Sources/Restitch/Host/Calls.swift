import Foundation
internal import RestitchNative

/// Runs one of the app's callbacks, or an HTTP request.
typealias HostFunction = @Sendable (NativeFunction) async throws -> NativeReply

/// The core's calls that are under way, each a task that the core can cancel.
private final class Running: Sendable {
  typealias Ender = @Sendable () -> Void

  private let reference: CoreReference
  /// What ends each call: a cancellation, or for a held lock its release.
  private let enders = Locked<[UInt32: Ender]>([:])

  init(_ reference: CoreReference) { self.reference = reference }

  deinit { for end in enders.value.values { end() } }

  func start(_ call: UInt32, _ work: @escaping @Sendable () async throws -> NativeReply) {
    launch(call) { [weak self, reference] in
      let reply = try await work()
      if self?.remove(call) != nil { reference.core?.reply(call: call, reply: reply) }
    }
  }

  /// `acquire` returns the release of something that is held until the call is aborted.
  func hold(_ call: UInt32, _ acquire: @escaping @Sendable () async throws -> Ender) {
    launch(call) { [weak self, reference] in
      let release = try await acquire()
      let isWanted = self?.enders.with {
        $0[call] != nil && $0.updateValue(release, forKey: call) != nil
      }
      if isWanted == true { reference.core?.reply(call: call, reply: .done) } else { release() }
    }
  }

  func abort(_ call: UInt32) { remove(call)?() }

  private func remove(_ call: UInt32) -> Ender? { enders.with { $0.removeValue(forKey: call) } }

  private func launch(_ call: UInt32, _ body: @escaping @Sendable () async throws -> Void) {
    // Under the lock, so that the task cannot finish before it is listed.
    enders.with { enders in
      let task = Task.detached { [weak self, reference] in
        do {
          try await body()
        } catch {
          guard self?.remove(call) != nil else { return }
          let failure = NativeReply.failed(
            message: reference.causes.note(error), code: (error as? RestitchError)?.code.rawValue,
            status: (error as? HTTPFailure).map { UInt16(clamping: $0.status) })
          reference.core?.reply(call: call, reply: failure)
        }
      }
      // The app's cancellation handlers run inside `cancel()`, and must not hold up the core.
      enders[call] = { DispatchQueue.global().async { task.cancel() } }
    }
  }
}

/// Runs `credentials`, and the functions of the client's protocol.
final class Calls: NativeFunctions {
  private let running: Running
  private let credentials: (@Sendable (CredentialsRequest) async throws -> Credentials)?
  private let others: HostFunction

  init(_ reference: CoreReference, options: ConnectOptions, others: @escaping HostFunction) {
    running = Running(reference)
    credentials = options.credentials
    self.others = others
  }

  func start(call: UInt32, function: NativeFunction) {
    running.start(call) { [credentials, others] in
      guard case .credentials(let request) = function, let credentials else {
        return try await others(function)
      }
      return try await .credentials(credentials: credentials(CredentialsRequest(request)).native())
    }
  }

  func abort(call: UInt32) { running.abort(call) }
}

/// Runs the methods of an app's own store.
final class StoreCalls: NativeAppStore {
  private let running: Running
  private let store: any CustomStore

  init(_ reference: CoreReference, store: any CustomStore) {
    running = Running(reference)
    self.store = store
  }

  func lock(call: UInt32, name: String) {
    running.hold(call) { [store] in try await store.lock(name: name) }
  }

  func load(call: UInt32, prefix: String) {
    running.start(call) { [store] in
      let records = try await store.load(prefix: prefix).map { NativeRecord(key: $0, value: $1) }
      return .records(records: records)
    }
  }

  func commit(call: UInt32, puts: [NativeRecord], deletes: [String]) {
    running.start(call) { [store] in
      let values = Dictionary(puts.map { ($0.key, $0.value) }) { _, last in last }
      try await store.commit(puts: values, deletes: deletes)
      return .done
    }
  }

  func abort(call: UInt32) { running.abort(call) }
}
