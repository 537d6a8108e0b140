import Foundation

/// Reads one subscription for as long as it has readers, and gives each of them every item.
final class Share: Sendable {
  private struct State {
    var roster: Roster
    var source: (any SubscriptionSource)?
    var tasks: [Task<Void, Never>] = []
    var status = SubscriptionStatus()
    /// How many subscriptions it has begun.
    var generation = 0
    var hasJournal = false
    /// Each pump has its own.
    var demand = Wakeup()
    var lingering: Task<Void, Never>?
    /// How the subscription has ended. Its readers may still have items to read and settle.
    var outcome: Result<Void, any Error>?
    /// It has failed or lost its last reader, so it takes no new one.
    var hasEnded = false

    mutating func startOver(history: History?) {
      source = nil
      generation += 1
      roster.startOver(history: history)
    }
  }

  /// Its argument says whether the subscription must have a journal.
  typealias Subscribe = @Sendable (Bool) throws -> any SubscriptionSource

  private let state: Locked<State>
  /// Empty, and of the size that a journal has.
  private let history: History
  private let subscribe: Subscribe
  private let onEnd: @Sendable () -> Void
  private let opening = Locked(())

  init(history: History, subscribe: @escaping Subscribe, onEnd: @escaping @Sendable () -> Void) {
    state = Locked(State(roster: Roster()))
    self.history = history
    self.subscribe = subscribe
    self.onEnd = onEnd
  }

  var hasEnded: Bool { state.with { $0.hasEnded } }
  var isLingering: Bool { state.with { $0.lingering != nil } }

  /// How one loop reads.
  struct Terms {
    var replay = false
    var needsJournal = false
    var seat: Seat?
    /// How long the subscription stays open after the loop, if that was its last.
    var linger: Duration?
  }

  /// Nil if it has ended.
  func join(_ terms: Terms) -> Reader? {
    let wakeup = Wakeup()
    let joined = state.with { state -> (id: Int, opens: Bool, source: (any SubscriptionSource)?)? in
      guard !state.hasEnded else { return nil }
      state.lingering.take()?.cancel()
      let addsJournal = terms.needsJournal && !state.hasJournal
      let (opens, source) = (addsJournal || state.generation == 0, state.source)
      if addsJournal { state.hasJournal = true }
      if opens { state.startOver(history: addsJournal ? history : nil) }
      return (
        state.roster.join(replay: terms.replay, seat: terms.seat, wakeup: wakeup), opens, source
      )
    }
    guard let joined else { return nil }
    if joined.opens {
      open(after: joined.source)
    } else if joined.source?.isCaughtUp == true {
      state.with { $0.roster.tellCaughtUp(joined.id) }
    }
    return Reader(share: self, id: joined.id, wakeup: wakeup, linger: terms.linger)
  }

  /// One at a time, since a name has only one subscription.
  private func open(after earlier: (any SubscriptionSource)?) {
    opening.with { _ in
      earlier?.close()
      let stale = state.with { $0.source == nil ? $0.tasks : [] }
      for task in stale { task.cancel() }
      let (generation, hasJournal, isNeeded) = state.with {
        ($0.generation, $0.hasJournal, $0.source == nil && !$0.hasEnded)
      }
      guard isNeeded else { return }
      do {
        let source = try subscribe(hasJournal)
        let isWanted = state.with { state in
          guard !state.hasEnded, state.generation == generation else { return false }
          let demand = Wakeup()
          (state.source, state.demand) = (source, demand)
          state.tasks = [
            Task.detached { await self.pump(source, demand: demand) },
            Task.detached { await source.watchStatus { self.show($0, of: source) } },
          ]
          return true
        }
        if !isWanted { source.close() }
      } catch {
        end(.failure(error), of: nil)
      }
    }
  }

  private func pump(_ source: any SubscriptionSource, demand: Wakeup) async {
    do {
      while await wait(for: demand), let first = try await source.next() {
        var offers = [first]
        while offers.count < 128, let offer = source.nextIfReady() { offers.append(offer) }
        let effects = state.with { state in
          if state.source === source { for offer in offers { state.roster.add(offer) } }
          return state.roster.takeEffects()
        }
        effects.perform()
      }
      end(.success(()), of: source)
    } catch let error as RestitchError where error.isAboutOutdatedName {
      state.with { if $0.source === source { $0.startOver(history: nil) } }
      open(after: source)
    } catch {
      end(.failure(error), of: source)
    }
  }

  private func show(_ status: SubscriptionStatus, of source: any SubscriptionSource) {
    // A subscription that is about to be replaced has not failed, as far as its readers can tell.
    if status.lastError?.isAboutOutdatedName == true { return }
    state.with { if $0.source === source { $0.status = status } }
    change { $0.wakeAll() }
  }

  /// Items stay in the subscription until a reader wants them, since `keep` replaces them there.
  private func wait(for demand: Wakeup) async -> Bool {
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

  private func end(_ outcome: Result<Void, any Error>, of source: (any SubscriptionSource)?) {
    state.with { state in
      guard state.source === source else { return }
      state.outcome = outcome
      if case .failure = outcome { state.hasEnded = true }
    }
    change { $0.wakeAll() }
    if state.with({ $0.source === source && $0.outcome != nil }) { closeIfUnread() }
  }

  private func leave(_ reader: Int, linger: Duration?) {
    change { $0.leave(reader) }
    let lingers = state.with { state in
      if state.lingering != nil { return true }
      guard let linger, state.outcome == nil, !state.roster.hasReaders else { return false }
      state.lingering = Task.detached { [weak self] in
        if (try? await Task.sleep(for: linger)) != nil { self?.closeIfUnread() }
      }
      return true
    }
    if !lingers { closeIfUnread() }
  }

  func closeIfUnread() {
    let last = state.with { state -> State? in
      if state.roster.hasReaders { return nil }
      state.roster.end()
      defer { state = State(roster: Roster(), outcome: .success(()), hasEnded: true) }
      return state
    }
    guard let last else { return }
    last.source?.close()
    last.lingering?.cancel()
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
    private let linger: Duration?

    fileprivate init(share: Share, id: Int, wakeup: Wakeup, linger: Duration?) {
      self.linger = linger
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
        share.state.with { $0.demand }.wake()
        await wakeup.waitUnlessCancelled()
      }
      return false
    }

    func nextIfReady() -> Offer? {
      var offer = share.state.with { $0.roster.take(for: id) }
      if let settler = offer?.settler, !(settler is Seat) { offer?.settler = vote }
      return offer
    }

    func close() { share.leave(id, linger: linger) }
  }
}

extension RestitchError {
  var isAboutNameInUse: Bool { code == .storeLocked && message.contains("already uses the name") }

  /// Another process has used the name while this one was in the background. A new subscription
  /// goes on from where that process left it.
  package var isAboutOutdatedName: Bool {
    code == .storeLocked
      && ["another process has changed", "has taken over"].contains { message.contains($0) }
  }
}
