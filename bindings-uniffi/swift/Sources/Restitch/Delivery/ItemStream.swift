import Foundation
internal import RestitchNative

/// Items for one consumer: a `for try await` loop, `replay()` or `run`.
///
/// Leaving the loop, cancelling its task or letting go of the stream closes it, and acknowledges
/// nothing.
public class ItemStream<Element: Sendable>: AsyncSequence, @unchecked Sendable {
  let channel: Channel
  let reader: Reader
  fileprivate let build: @Sendable (Offer) throws -> Element
  private let hasHadConsumer = Locked(false)
  /// The task that loops over it, which gets no further item while it waits for anything else.
  fileprivate let loopingTask = Locked<Int?>(nil)

  /// Claims the id, which only the results of writes can share.
  init(_ channel: Channel, id: UInt32, build: @escaping @Sendable (Offer) throws -> Element) throws
  {
    let reader = Reader(core: channel.core, sub: id, causes: channel.listener.causes)
    try channel.listener.readers.with { readers in
      guard readers[id] == nil else {
        throw RestitchError(.invalidState, "results() is open already; close it first")
      }
      readers[id] = reader
    }
    self.channel = channel
    self.reader = reader
    self.build = build
  }

  deinit { closeUnobserved() }

  public final func makeAsyncIterator() -> AsyncIterator { AsyncIterator(self, replay: false) }

  /// Iterates from the journal's history, in the order it was consumed, on into new items.
  public final func replay() -> Replay { Replay(stream: self) }

  /// After a close, the figures as they were when it began.
  public final func stats() -> Stats {
    reader.finalStats ?? channel.stats(sub: reader.sub) ?? Stats()
  }

  /// Calls the handler for every item, and acknowledges each when it returns. Returns once the
  /// stream is closed and committed. Cancelling the task cancels the handlers and closes the stream.
  ///
  /// - Parameters:
  ///   - concurrency: How many handlers may run at once.
  ///   - maxAttempts: How often one item may fail before this throws `handlerFailed`.
  ///   - key: Events with one key are handled in order, one at a time.
  ///   - onError: What to do when the handler throws. The default is `replay`.
  ///   - handler: It is cancelled when the subscription fails, or its close stops waiting.
  public final func run<Event, Cursor>(
    concurrency: Int = 1, maxAttempts: Int? = nil,
    key: (@Sendable (EventItem<Event>) throws -> String?)? = nil,
    onError: (@Sendable (any Error, Element) async throws -> ErrorChoice)? = nil,
    _ handler: @escaping @Sendable (Element) async throws -> Void
  ) async throws where Element == Item<Event, Cursor> {
    let keyOfItem = key.map { key in
      { @Sendable (item: Element) in
        if case .event(let event) = item { try key(event) } else { String?.none }
      }
    }
    try await run(
      Handlers(
        reader: reader, build: build, concurrency: concurrency, key: keyOfItem, onError: onError,
        handler: handler), maxAttempts: maxAttempts)
  }

  /// The same for the results of writes, which are handled one at a time.
  public final func run<Value>(
    maxAttempts: Int? = nil,
    onError: (@Sendable (any Error, Element) async throws -> ErrorChoice)? = nil,
    _ handler: @escaping @Sendable (Element) async throws -> Void
  ) async throws where Element == ResultItem<Value> {
    try await run(
      Handlers(
        reader: reader, build: build, concurrency: 1, key: nil, onError: onError, handler: handler),
      maxAttempts: maxAttempts)
  }

  /// Stops intake, gives running handlers `drainMs` before it cancels them, and commits. It
  /// completes in a cancelled task too. In one of this stream's handlers it only starts the close.
  public final func close(drainMs: Int? = nil) async throws {
    let answer = beginClose(drainMs: drainMs)
    if await !RunningHandler.isCalling(of: { $0 === reader }) { try await answer.wait() }
  }

  private func run(_ handlers: Handlers<Element>, maxAttempts: Int?) async throws {
    if Task.isCancelled { return try await close() }
    try attach(
      .run(sub: reader.sub, concurrency: handlers.concurrency.wide, maxAttempts: maxAttempts?.wide))
    // A task of its own, which the core can cancel without cancelling the caller's.
    let running = Task { try await handlers.run() }
    reader.onInterrupt { running.cancel() }
    defer { reader.onInterrupt(nil) }
    let result = await passingOnCancellation {
      await running.result
    } onCancel: { [self] in
      beginClose(drainMs: nil)
      running.cancel()
    }
    if case .failure(let error) = result { try await close(throwing: error) }
    try await close()
  }

  private func attach(_ request: NativeRequest) throws {
    // The core has forgotten a closed stream, so it could not tell.
    guard !hasHadConsumer.value else {
      throw RestitchError(
        .invalidState, "this subscription has had its one consumer; subscribe again for another")
    }
    do {
      if !reader.isDetached {
        try typed { try channel.core.consume(request: request, consumer: reader.allowance) }
      }
    } catch let error as RestitchError where error.code == .closed {
      // A stream that is closed before it is read simply ends.
    }
    hasHadConsumer.with { $0 = true }
  }

  func attachLoop(replay: Bool) throws -> Consumer {
    try attach(.iterate(sub: reader.sub, replay: replay))
    return Consumer(reader)
  }

  private func close(throwing error: any Error) async throws -> Never {
    // A close can only fail with the same error, or one that follows from it.
    try? await close()
    throw error
  }

  func closeUnobserved() {
    guard reader.closing.value == nil else { return }
    reader.isClosing.exchange(true)
    beginClose(drainMs: nil).reportFailure { [onError = channel.listener.onError] error in
      if !error.isAboutOutdatedName { onError(error) }
    }
  }

  /// A second close joins the first, unless it has a deadline of its own to pass on.
  @discardableResult
  private func beginClose(drainMs: Int?) -> Answer<NativeResponse> {
    let answer = Answer<NativeResponse>()
    let earlier = reader.closing.with { closing in
      defer { closing = closing ?? answer }
      return closing
    }
    if let earlier, drainMs == nil || reader.isDetached { return earlier }
    let stats = channel.stats(sub: reader.sub)
    reader.keepIfFailed(channel.status(of: reader.sub))
    let unsubscribing = channel.begin(.unsubscribe(sub: reader.sub, drainMs: drainMs?.wide)).answer
    unsubscribing.observe { [reader, listener = channel.listener] in
      if case .failure(let error as RestitchError) = $0, error.code == .invalidArgument {
        // Wrong options leave the stream open.
        reader.closing.with { if $0 === answer { $0 = nil } }
      } else {
        reader.keep(reader.finalStats ?? stats)
        reader.detach()
        listener.readers.with { if $0[reader.sub] === reader { $0[reader.sub] = nil } }
      }
      answer.give($0)
    }
    return answer
  }

  public struct Replay: AsyncSequence, Sendable {
    fileprivate let stream: ItemStream

    public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(stream, replay: true) }
  }

  public final class AsyncIterator: AsyncIteratorProtocol {
    private let stream: ItemStream
    private let replay: Bool
    /// Set once this loop is the stream's one consumer.
    private var consumer: Consumer?
    private var hasEnded = false
    private var lastTask: Int?

    fileprivate init(_ stream: ItemStream, replay: Bool) {
      self.stream = stream
      self.replay = replay
    }

    deinit { if consumer != nil { stream.closeUnobserved() } }

    /// Nil once the stream is closed and committed, which cancelling the task brings about.
    public func next() async throws -> Element? {
      if hasEnded { return nil }
      let consumer = try consumer ?? stream.attachLoop(replay: replay)
      self.consumer = consumer
      let task = taskIdentity
      if task != lastTask { stream.loopingTask.exchange(task) }
      lastTask = task
      do {
        if !Task.isCancelled, let offer = consumer.goOn() { return try stream.build(offer) }
        if let offer = try await consumer.nextOffer() { return try stream.build(offer) }
      } catch {
        hasEnded = true
        try await stream.close(throwing: error)
      }
      hasEnded = true
      try await stream.close()
      return nil
    }
  }
}

extension ItemStream {
  /// The core keeps the id 0 for the results of writes.
  static func results(
    of channel: Channel, ack: Ack?, build: @escaping @Sendable (Offer) throws -> Element
  ) throws -> ItemStream {
    let stream = try ItemStream(channel, id: 0, build: build)
    try channel.call(.openResults(ack: ack?.native))
    return stream
  }
}

/// What the subscriptions of every protocol can do.
public class ItemSubscription<Event: Decodable & Sendable, Cursor: Decodable & Sendable>:
  ItemStream<Item<Event, Cursor>>, @unchecked Sendable
{
  init(_ channel: Channel, filter: NativeFilter, options: NativeSubscribeOptions) throws {
    try super.init(channel, id: channel.subscribe(filter, options)) { try Item($0) }
  }

  /// For each server: how far it has come, what it waits for and its last error.
  public final var status: ObservableSubscriptionStatus {
    ObservableSubscriptionStatus(channel, reader)
  }

  /// Returns when the consumer reaches the next `caughtUp`, or at once if it is caught up.
  /// This subscription's own handler or loop would wait for itself, and gets `invalidState`.
  public final func caughtUp() async throws {
    try await channel.waitFor(.caughtUp(sub: reader.sub)) {
      let isHandler = await RunningHandler.isCalling(of: { $0 === reader })
      guard isHandler || loopingTask.value == taskIdentity else { return nil }
      return RestitchError(
        .invalidState,
        "caughtUp() would wait for the consumer that calls it; look for the caughtUp item there")
    }
  }

  final func update(to filter: NativeFilter) throws {
    try channel.call(.update(sub: reader.sub, filter: filter))
  }
}
