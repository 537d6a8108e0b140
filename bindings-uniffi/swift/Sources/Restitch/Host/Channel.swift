import Foundation
internal import RestitchNative

/// How the parts that the core holds reach it in turn, without keeping it alive.
final class CoreReference: Sendable {
  private struct Weak { weak var core: NativeClient? }

  let causes: Causes
  private let reference = Locked(Weak())

  init(causes: Causes) { self.causes = causes }

  var core: NativeClient? {
    get { reference.with { $0.core } }
    set { reference.with { $0.core = newValue } }
  }
}

/// One client's line to its core. The client and its streams own it, and it closes without them.
final class Channel: Sendable {
  let core: NativeClient
  let listener: Listener
  let device: DeviceWatcher
  let shares: Shares
  /// Answered once the latest reader of `outbox.results` has closed.
  let lastResultsGone = Locked<Answer<Void>?>(nil)

  init(
    _ wire: NativeProtocol, options: ConnectOptions, causes: Causes = Causes(),
    functions: @escaping HostFunction = { _ in throw RestitchError.mismatch }
  ) throws {
    if options.leaveOpen && options.transport == nil {
      throw RestitchError.invalid("leaveOpen", "needs a `transport`")
    }
    if case .pauseAfter(let grace) = options.background, grace < .zero {
      throw RestitchError.invalid("background", "cannot pause after a negative time")
    }
    let reference = CoreReference(causes: causes)
    let listener = Listener(options, causes: causes)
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
    // Long enough to outlast a rotation, or a look at another screen.
    shares = Shares(
      journalsAll: options.journal == true, journalKeep: options.journalKeep, linger: .seconds(5))
    device = DeviceWatcher(reference, policy: options.background)
    core.start()
    device.start()
  }

  deinit { beginClose(drainMs: 0).reportFailure(to: listener.onError) }

  /// A request that the core answers at once.
  @discardableResult
  func call(_ request: NativeRequest) throws -> NativeResponse {
    let asked = try typed(as: listener.causes.error) {
      try core.request(request: request, waiter: nil)
    }
    guard case .answered(let response) = asked else { throw RestitchError.mismatch }
    return response
  }

  /// Sends a request now. If it has an id, its answer may come later.
  func begin(_ request: NativeRequest) -> (answer: Answer<NativeResponse>, id: UInt32?) {
    let waiter = Waiter(listener.causes)
    do {
      switch try typed(
        as: listener.causes.error, { try core.request(request: request, waiter: waiter) })
      {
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
    try Task.checkCancellation()
    let (answer, id) = begin(request)
    do {
      return try await passingOnCancellation(answer.wait) { [self] in cancel(id) }
    } catch let error as RestitchError where error.code == .cancelled && Task.isCancelled {
      throw CancellationError()
    }
  }

  /// A write, which goes on when its task is cancelled. If it then fails, `onError` hears of it.
  func write<Value: Sendable>(
    _ request: NativeRequest, read: @escaping @Sendable (NativeResponse) throws -> Value,
    refusal: @escaping @Sendable (Value) -> RestitchError? = { _ in nil }
  ) async throws -> Value {
    let waiting = Answer<Value>()
    // This holds the client open until the write has ended.
    begin(request).answer.observe { [self] response in
      let outcome = Result { try read(response.get()) }
      if waiting.give(outcome) { return }
      switch outcome {
      case .success(let value): refusal(value).map(listener.onError)
      case .failure(let error): (error as? RestitchError).map(listener.onError)
      }
    }
    return try await passingOnCancellation(waiting.wait) {
      waiting.give(.failure(CancellationError()))
    }
  }

  /// A request whose cancellation ends the wait at once. `objection` may say why not to wait.
  func waitFor(_ request: NativeRequest, objection: () async -> RestitchError? = { nil })
    async throws
  {
    let (answer, id) = begin(request)
    let giveUp: @Sendable (any Error) -> Void = { [self] error in
      answer.give(.failure(error))
      cancel(id)
    }
    if !answer.isKnown, let error = await objection() { giveUp(error) }
    _ = try await passingOnCancellation(answer.wait) { giveUp(CancellationError()) }
  }

  func cancel(_ request: UInt32?) {
    if let request { _ = try? call(.cancel(request: request)) }
  }

  func subscribe(_ filter: NativeFilter, _ options: NativeSubscribeOptions) throws -> UInt32 {
    if let name = options.name { shares.release(name) }
    guard case .subscribed(let id) = try call(.subscribe(filter: filter, options: options)) else {
      throw RestitchError.mismatch
    }
    return id
  }

  func status(of sub: UInt32) -> SubscriptionStatus? {
    let response = try? call(.subscriptionStatus(sub: sub, after: nil))
    guard case .status(let versioned)? = response else { return nil }
    return SubscriptionStatus(versioned.status, listener.causes)
  }

  func stats(sub: UInt32?) -> Stats? {
    guard case .stats(let stats)? = try? call(.stats(sub: sub)) else { return nil }
    return Stats(stats)
  }

  func beginClose(drainMs: Int?) -> Answer<NativeResponse> {
    for (sub, reader) in listener.readers.value {
      reader.keep(stats(sub: sub))
      reader.keepIfFailed(status(of: sub))
    }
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
