/// One client's subscriptions that several loops read.
package final class Shares: Sendable {
  private struct Key: Hashable, @unchecked Sendable {
    let filter: AnyHashable
    let options: ItemsOptions
  }

  private static let defaultJournalKeep = 1000

  private let journalsAll: Bool
  private let journalKeep: Int
  private let linger: Duration?
  private let open = Locked<[Key: Share]>([:])

  /// `linger` is how long a named list stays subscribed after its last loop.
  package init(journalsAll: Bool, journalKeep: Int?, linger: Duration? = nil) {
    self.linger = linger
    self.journalsAll = journalsAll
    self.journalKeep = journalKeep ?? Self.defaultJournalKeep
  }

  /// `subscribe` gets the options of the subscription itself. A named one must acknowledge manually.
  package func items<Event, Cursor>(
    _ filter: some Hashable & Sendable, _ options: ItemsOptions,
    subscribe: @escaping @Sendable (ItemsOptions, Start?) throws -> any SubscriptionSource
  ) -> Items<Item<Event, Cursor>> {
    // Loops that differ only in these two can share.
    var shared = options
    if options.name != nil { (shared.journal, shared.replay) = (nil, false) }
    let key = Key(filter: filter, options: shared)
    let needsJournal = options.journal ?? (options.replay || journalsAll && options.name != nil)
    let seat = options.replay || options.name == nil ? nil : Seat()
    let follow: @Sendable (Bool) -> Share.Reader = { [self] isList in
      let terms = Share.Terms(
        replay: options.replay, needsJournal: needsJournal, seat: seat,
        linger: isList && options.name != nil ? linger : nil)
      // The core refuses a replay without a journal, which a shared subscription would hide.
      let isAlone = options.name == nil || options.replay && !needsJournal
      return join(isAlone ? nil : key, terms) { hasJournal in
        var own = options
        // A loop that joins later may want the history.
        (own.journal, own.replay) = (hasJournal, hasJournal || options.replay)
        return try subscribe(own, nil)
      }
    }
    let bookmark = Bookmark()
    let open: @Sendable () throws -> any OfferSource = {
      options.name == nil ? try bookmark.open { try subscribe(options, $0) } : follow(false)
    }
    return Items(open: open, follow: { follow(true) }, build: { try Item($0) })
  }

  package func results<Value>(subscribe: @escaping @Sendable () throws -> any SubscriptionSource)
    -> Items<ResultItem<Value>>
  {
    let follow: @Sendable () -> Share.Reader = { [self] in
      join(Key(filter: "results", options: ItemsOptions()), Share.Terms()) { _ in try subscribe() }
    }
    return Items(open: follow, follow: follow) { try ResultItem($0) }
  }

  /// Ends a subscription that only lingers, since its name is wanted for something else.
  package func release(_ name: String) {
    for (key, share) in open.value where key.options.name == name && share.isLingering {
      share.closeIfUnread()
    }
  }

  /// Without a key, the reader has a subscription to itself.
  private func join(_ key: Key?, _ terms: Share.Terms, subscribe: @escaping Share.Subscribe)
    -> Share.Reader
  {
    while true {
      let share = open.with { open in
        guard let key else { return Share(history: History(keep: 0), subscribe: subscribe) {} }
        if let share = open[key], !share.hasEnded { return share }
        let history = History(keep: journalKeep, keepsNewest: key.filter.base is [NostrFilter])
        let share = Share(history: history, subscribe: subscribe) {
          [weak self] in self?.forgetEnded(key)
        }
        open[key] = share
        return share
      }
      // Its last reader may have left in between.
      if let reader = share.join(terms) { return reader }
    }
  }

  private func forgetEnded(_ key: Key) {
    // Dropped outside the lock, since it may be the last to hold a client.
    _ = open.with { $0[key]?.hasEnded == true ? $0.removeValue(forKey: key) : nil }
  }
}
