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
  private let device: DeviceWatcher

  init(
    _ wire: NativeProtocol, options: ConnectOptions,
    functions: @escaping HostFunction = { _ in throw RestitchError.mismatch }
  ) throws {
    if options.leaveOpen && options.transport == nil {
      throw RestitchError.invalid("leaveOpen", "needs a `transport`")
    }
    let reference = CoreReference()
    let listener = Listener(onError: options.onError)
    let sockets = Sockets(
      reference, transport: options.transport ?? URLSessionTransport(), leaveOpen: options.leaveOpen
    )
    let calls = Calls(reference, options: options, others: functions)
    let core = try typed {
      try NativeClient(
        wire: wire, options: options.native, transport: sockets, functions: calls,
        listener: listener,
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

  /// A request that the core answers at once.
  @discardableResult
  func call(_ request: NativeRequest) throws -> NativeResponse {
    let asked = try typed { try core.request(request: request, waiter: nil) }
    guard case .answered(let response) = asked else { throw RestitchError.mismatch }
    return response
  }

  /// Sends a request now. If it has an id, its answer may come later.
  func begin(_ request: NativeRequest) -> (answer: Answer<NativeResponse>, id: UInt32?) {
    let waiter = Waiter()
    do {
      switch try typed({ try core.request(request: request, waiter: waiter) }) {
      case .answered(let response): waiter.done(response: response)
      case .waiting(let id): return (waiter.answer, id)
      }
    } catch {
      waiter.answer.give(.failure(error))
    }
    return (waiter.answer, nil)
  }

  /// A request whose cancellation the core answers, since only it knows what was sent by then.
  @discardableResult
  func request(_ request: NativeRequest) async throws -> NativeResponse {
    if Task.isCancelled { throw RestitchError.cancelled }
    let (answer, id) = begin(request)
    return try await passingOnCancellation(answer.wait) { [self] in cancel(id) }
  }

  /// A request whose cancellation ends the wait at once. `objection` may say why not to wait.
  func waitFor(_ request: NativeRequest, objection: () async -> RestitchError? = { nil })
    async throws
  {
    let (answer, id) = begin(request)
    let giveUp: @Sendable (RestitchError) -> Void = { [self] error in
      answer.give(.failure(error))
      cancel(id)
    }
    if !answer.isKnown, let error = await objection() { giveUp(error) }
    _ = try await passingOnCancellation(answer.wait) { giveUp(.cancelled) }
  }

  private func cancel(_ request: UInt32?) {
    if let request { _ = try? call(.cancel(request: request)) }
  }

  func stats(sub: UInt32?) -> Stats? {
    guard case .stats(let stats)? = try? call(.stats(sub: sub)) else { return nil }
    return Stats(stats)
  }

  func beginClose(drainMs: Int?) -> Answer<NativeResponse> {
    for (sub, reader) in listener.readers.value { reader.keep(stats(sub: sub)) }
    let answer = begin(.close(drainMs: drainMs?.wide)).answer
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
