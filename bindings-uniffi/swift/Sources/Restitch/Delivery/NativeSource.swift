// The subscriptions and results behind `Items`.

internal import RestitchNative

final class NativeSource: SubscriptionSource, @unchecked Sendable {
  private let stream: ItemStream<Offer>
  /// Only the task that reads uses it.
  private let consumer: Consumer

  init(_ stream: ItemStream<Offer>, replay: Bool) throws {
    self.stream = stream
    consumer = try stream.attachLoop(replay: replay)
  }

  func next() async throws -> Offer? { try await consumer.nextOffer() }
  func nextIfReady() -> Offer? { consumer.goOn() }
  func close() { stream.closeUnobserved() }

  var isClosed: Bool { stream.reader.isClosing.value }

  var isCaughtUp: Bool {
    let (answer, id) = stream.channel.begin(.caughtUp(sub: stream.reader.sub))
    stream.channel.cancel(id)
    return id == nil && answer.hasSucceeded
  }

  func watchStatus(_ show: @Sendable (SubscriptionStatus) -> Void) async {
    for await status in ObservableSubscriptionStatus(stream.channel, stream.reader) { show(status) }
  }

  fileprivate var closing: Answer<NativeResponse>? { stream.reader.closing.value }
}

/// The core has one consumer of results at a time, so this waits for the one before it to close.
final class ResultsSource: SubscriptionSource {
  private let channel: Channel
  private let previousGone: Answer<Void>?
  private let gone = Answer<Void>()
  private let state = Locked<(source: NativeSource?, isOpening: Bool, isClosed: Bool)>(
    (nil, false, false))

  init(_ channel: Channel) {
    self.channel = channel
    previousGone = channel.lastResultsGone.exchange(gone)
  }

  deinit { close() }

  func next() async throws -> Offer? {
    if let source = state.value.source { return try await source.next() }
    try await previousGone?.wait()
    let mayOpen = state.with { state in
      state.isOpening = !state.isClosed
      return state.isOpening
    }
    guard mayOpen else { return nil }
    let opened = Result {
      try NativeSource(.results(of: channel, ack: .manual) { $0 }, replay: false)
    }
    state.with { ($0.source, $0.isOpening) = (try? opened.get(), false) }
    if state.value.isClosed { close() }
    return try await opened.get().next()
  }

  func nextIfReady() -> Offer? { state.value.source?.nextIfReady() }

  func close() {
    let (source, isOpening, _) = state.with { state in
      state.isClosed = true
      return state
    }
    if isOpening { return }
    source?.close()
    if let closing = source?.closing {
      closing.observe { [gone] _ in gone.give(.success(())) }
    } else if let previousGone {
      previousGone.observe { [gone] in gone.give($0) }
    } else {
      gone.give(.success(()))
    }
  }

  var isClosed: Bool { state.value.source?.isClosed == true }
  var isCaughtUp: Bool { false }

  /// Results have no status.
  func watchStatus(_ show: @Sendable (SubscriptionStatus) -> Void) {}
}

extension Channel {
  func items<Event, Cursor>(
    _ filter: some Hashable & Sendable, as native: NativeFilter, _ options: ItemsOptions
  ) -> Items<Item<Event, Cursor>> {
    shares.items(filter, options) { [self] options, start in
      let own = try NativeSubscribeOptions(
        options, start: start, ack: options.name == nil ? nil : .manual)
      let stream = try ItemStream(self, id: subscribe(native, own)) { $0 }
      return try NativeSource(stream, replay: options.replay)
    }
  }
}
