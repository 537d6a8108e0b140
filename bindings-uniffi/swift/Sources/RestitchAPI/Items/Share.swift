import Foundation

/// Reads one subscription for as long as it has readers, and gives each of them every item.
final class Share: Sendable {
  private struct State {
    var roster: Roster
    var source: (any SubscriptionSource)?
    var tasks: [Task<Void, Never>] = []
    var status = SubscriptionStatus()
    var hasBegun = false
    /// How the subscription has ended. Its readers may still have items to read and settle.
    var outcome: Result<Void, any Error>?
    /// It has failed or lost its last reader, so it takes no new one.
    var hasEnded = false
  }

  private let state: Locked<State>
  private let subscribe: @Sendable () throws -> any SubscriptionSource
  private let onEnd: @Sendable () -> Void
  private let demand = Wakeup()

  init(
    history: History, subscribe: @escaping @Sendable () throws -> any SubscriptionSource,
    onEnd: @escaping @Sendable () -> Void
  ) {
    state = Locked(State(roster: Roster(history: history)))
    self.subscribe = subscribe
    self.onEnd = onEnd
  }

  var hasEnded: Bool { state.with { $0.hasEnded } }

  /// Nil if it has ended.
  func join(replay: Bool) -> Reader? {
    let wakeup = Wakeup()
    let joined = state.with {
      state -> (id: Int, isFirst: Bool, source: (any SubscriptionSource)?)? in
      guard !state.hasEnded else { return nil }
      defer { state.hasBegun = true }
      return (state.roster.join(replay: replay, wakeup: wakeup), !state.hasBegun, state.source)
    }
    guard let joined else { return nil }
    if joined.isFirst { open() }
    if joined.source?.isCaughtUp == true { state.with { $0.roster.tellCaughtUp(joined.id) } }
    return Reader(share: self, id: joined.id, wakeup: wakeup)
  }

  private func open() {
    do {
      let source = try subscribe()
      let isWanted = state.with { state in
        guard !state.hasEnded else { return false }
        state.source = source
        state.tasks = [
          Task.detached { await self.pump(source) },
          Task.detached { await source.watchStatus { self.show($0, of: source) } },
        ]
        return true
      }
      if !isWanted { source.close() }
    } catch {
      end(.failure(error))
    }
  }

  private func pump(_ source: any SubscriptionSource) async {
    do {
      while await waitForDemand(), let first = try await source.next() {
        var offers = [first]
        while offers.count < 128, let offer = source.nextIfReady() { offers.append(offer) }
        change { roster in for offer in offers { roster.add(offer) } }
      }
      end(.success(()))
    } catch let error as RestitchError where error.isAboutOutdatedName {
      state.with { $0.source = nil }
      change { $0.startOver() }
      source.close()
      open()
    } catch {
      end(.failure(error))
    }
  }

  private func show(_ status: SubscriptionStatus, of source: any SubscriptionSource) {
    // A subscription that is about to be replaced has not failed, as far as its readers can tell.
    if status.lastError?.isAboutOutdatedName == true { return }
    state.with { if $0.source === source { $0.status = status } }
    change { $0.wakeAll() }
  }

  /// Items stay in the subscription until a reader wants them, since `keep` replaces them there.
  private func waitForDemand() async -> Bool {
    while !Task.isCancelled, !state.with({ $0.roster.hasIdleReader }) {
      await demand.waitUnlessCancelled()
    }
    return !Task.isCancelled
  }

  /// Settling calls the core, so it comes after the lock.
  private func change(_ edit: (inout Roster) -> Void) {
    let effects = state.with { state in
      edit(&state.roster)
      return state.roster.takeEffects()
    }
    effects.perform()
  }

  private func end(_ outcome: Result<Void, any Error>) {
    state.with { state in
      state.outcome = outcome
      if case .failure = outcome { state.hasEnded = true }
    }
    change { $0.wakeAll() }
  }

  private func leave(_ reader: Int) {
    change { $0.leave(reader) }
    let last = state.with { state -> State? in
      if state.roster.hasReaders { return nil }
      defer { state = State(roster: Roster(), outcome: .success(()), hasEnded: true) }
      return state
    }
    guard let last else { return }
    last.source?.close()
    for task in last.tasks { task.cancel() }
    onEnd()
  }

  /// Apart from its reader, so that an item which the app keeps does not keep the loop's place.
  private final class Vote: Settler, @unchecked Sendable {
    /// Weak, or such an item would keep the client open. Only `init` sets it.
    private weak var share: Share?
    private let reader: Int

    init(_ share: Share, reader: Int) {
      self.share = share
      self.reader = reader
    }

    func ack(_ token: Int64) { share?.change { $0.settle(token, by: reader, isUsed: true) } }
    func discard(_ token: Int64) { share?.change { $0.settle(token, by: reader, isUsed: false) } }
  }

  final class Reader: OfferSource {
    private let share: Share
    private let id: Int
    private let wakeup: Wakeup
    private let vote: Vote

    fileprivate init(share: Share, id: Int, wakeup: Wakeup) {
      self.share = share
      self.id = id
      self.wakeup = wakeup
      vote = Vote(share, reader: id)
    }

    deinit { close() }

    /// An item that can no longer be acknowledged would only come twice, so the loop ends.
    private var isClosed: Bool { share.state.with { $0.source }?.isClosed == true }

    var status: SubscriptionStatus { share.state.with { $0.status } }

    func next() async throws -> Offer? {
      while try await waitForNews(statusOtherThan: nil) {
        if let offer = nextIfReady() { return offer }
      }
      return nil
    }

    /// Waits for an item, or with `known` for another status too. False at the end.
    func waitForNews(statusOtherThan known: SubscriptionStatus?) async throws -> Bool {
      while !Task.isCancelled, !isClosed {
        let (hasNews, outcome) = share.state.with { state in
          (state.roster.hasUnread(id) || known != nil && known != state.status, state.outcome)
        }
        if hasNews { return true }
        if let outcome { return try outcome.map { false }.get() }
        share.demand.wake()
        await wakeup.waitUnlessCancelled()
      }
      return false
    }

    func nextIfReady() -> Offer? {
      var offer = share.state.with { $0.roster.take(for: id) }
      if offer?.settler != nil { offer?.settler = vote }
      return offer
    }

    func close() { share.leave(id) }
  }
}

extension RestitchError {
  /// Another process has used the name while this one was in the background. A new subscription
  /// goes on from where that process left it.
  package var isAboutOutdatedName: Bool {
    code == .storeLocked
      && ["another process has changed", "has taken over"].contains { message.contains($0) }
  }
}
