import Foundation
internal import RestitchNative

/// How the parts that the core holds reach it in turn, without keeping it alive.
final class CoreReference: Sendable {
  private struct Weak { weak var core: NativeClient? }

  private let reference = Locked(Weak())

  var core: NativeClient? {
    get { reference.with { $0.core } }
    set { reference.with { $0.core = newValue } }
  }
}

/// One client's line to its core. The client and its streams own it, and it closes without them.
final class Channel: Sendable {
  let core: NativeClient
  let listener: Listener
  private let lastID = Locked<UInt32>(0)
  private let device: DeviceWatcher

  /// `own` holds the protocol's options, with `true` in place of each of its `functions`.
  init(
    _ speaks: NativeProtocol, own: Fields, options: ConnectOptions,
    functions: [String: HostFunction] = [:]
  ) throws {
    if options.leaveOpen && options.transport == nil {
      throw RestitchError.invalid("leaveOpen", "needs a `transport`")
    }
    var functions = functions
    functions["credentials"] = options.credentials.map(hostFunction)
    let reference = CoreReference()
    let json = try toJSON(options.fields.adding(own))
    let listener = Listener(onError: options.onError)
    let sockets = Sockets(
      reference, transport: options.transport ?? URLSessionTransport(), leaveOpen: options.leaveOpen
    )
    let calls = Calls(reference, functions: functions)
    let core = try typed {
      try NativeClient(
        speaks: speaks, options: json, transport: sockets, functions: calls, listener: listener,
        store: options.store?.native,
        appStore: options.store?.custom.map { StoreCalls(reference, store: $0) })
    }
    reference.core = core
    self.core = core
    self.listener = listener
    core.start()
    device = DeviceWatcher { reference.core?.signal(signal: $0.native) }
  }

  deinit { beginClose(drainMs: 0).reportFailure(to: listener.onError) }

  func freshID() -> UInt32 {
    lastID.with { id in
      id += 1
      return id
    }
  }

  /// A request that the core answers at once.
  @discardableResult
  func call(_ name: String, _ args: Fields = [:], id: UInt32? = nil) throws -> String {
    let json = try toJSON(args)
    return try typed { try core.request(id: id ?? freshID(), name: name, args: json) } ?? "null"
  }

  /// Sends a request now. Its answer may come later.
  func begin(_ name: String, _ args: Fields = [:], id: UInt32? = nil) -> Answer {
    let id = id ?? freshID()
    let answer = listener.expect(id)
    do {
      let json = try toJSON(args)
      let immediate = try typed { try core.request(id: id, name: name, args: json) }
      if let immediate { listener.answer(id, .success(immediate)) }
    } catch {
      listener.answer(id, .failure(error))
    }
    return answer
  }

  /// A request whose cancellation the core answers, since only it knows what was sent by then.
  @discardableResult
  func request(_ name: String, _ args: Fields = [:]) async throws -> String {
    if Task.isCancelled { throw RestitchError.cancelled }
    let id = freshID()
    let answer = begin(name, args, id: id)
    return try await passingOnCancellation(answer.wait) { [self] in
      _ = try? call("cancel", ["request": id])
    }
  }

  /// A request whose cancellation ends the wait at once. `objection` may say why not to wait.
  func waitFor(
    _ name: String, _ args: Fields = [:], objection: () async -> RestitchError? = { nil }
  ) async throws {
    let id = freshID()
    let answer = begin(name, args, id: id)
    if !answer.isKnown, let error = await objection() { giveUp(id, with: error) }
    _ = try await passingOnCancellation(answer.wait) { [self] in giveUp(id, with: .cancelled) }
  }

  private func giveUp(_ request: UInt32, with error: RestitchError) {
    listener.answer(request, .failure(error))
    _ = try? call("cancel", ["request": request])
  }

  func stats(sub: UInt32?) -> Stats? {
    try? fromJSON(call("stats", ["sub": sub]))
  }

  func beginClose(drainMs: Int?) -> Answer {
    for (sub, reader) in listener.readers.value { reader.keep(stats(sub: sub)) }
    let answer = begin("close", ["options": ["drainMs": drainMs] as Fields])
    // The core goes with its last holder, and must last until it has committed.
    answer.observe { [core, listener, device] _ in
      withExtendedLifetime(core) {
        // Wrong options leave the client open.
        guard listener.currentStatus.current.state == .closed else { return }
        device.stop()
        listener.finish()
      }
    }
    return answer
  }
}
