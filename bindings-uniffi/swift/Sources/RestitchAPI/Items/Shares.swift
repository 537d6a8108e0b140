/// One client's subscriptions that several loops read.
package final class Shares: Sendable {
  private struct Key: Hashable, @unchecked Sendable {
    let filter: AnyHashable
    let options: ItemsOptions
  }

  private static let defaultJournalKeep = 1000

  private let journalsAll: Bool
  private let journalKeep: Int
  private let open = Locked<[Key: Share]>([:])

  package init(journalsAll: Bool, journalKeep: Int?) {
    self.journalsAll = journalsAll
    self.journalKeep = journalKeep ?? Self.defaultJournalKeep
  }

  /// `subscribe` gets the options of the subscription itself. A named one must acknowledge manually.
  package func items<Event, Cursor>(
    _ filter: some Hashable & Sendable, _ options: ItemsOptions,
    subscribe: @escaping @Sendable (ItemsOptions, Start?) throws -> any SubscriptionSource
  ) -> Items<Item<Event, Cursor>> {
    var shared = options
    if options.name != nil || options.replay {
      shared.journal = options.journal ?? (options.replay || journalsAll)
      // A loop that joins later may want the history.
      shared.replay = options.replay || shared.journal == true
    }
    let key = Key(filter: filter, options: shared)
    let follow: @Sendable () -> Share.Reader = { [self] in
      join(options.name == nil ? nil : key, replay: options.replay) {
        try subscribe(key.options, nil)
      }
    }
    let bookmark = Bookmark()
    let open: @Sendable () throws -> any OfferSource = {
      options.name == nil ? try bookmark.open { try subscribe(key.options, $0) } : follow()
    }
    return Items(open: open, follow: follow) { try Item($0) }
  }

  package func results<Value>(subscribe: @escaping @Sendable () throws -> any SubscriptionSource)
    -> Items<ResultItem<Value>>
  {
    let follow: @Sendable () -> Share.Reader = { [self] in
      join(Key(filter: "results", options: ItemsOptions()), replay: false, subscribe: subscribe)
    }
    return Items(open: follow, follow: follow) { try ResultItem($0) }
  }

  /// Without a key, the reader has a subscription to itself.
  private func join(
    _ key: Key?, replay: Bool, subscribe: @escaping @Sendable () throws -> any SubscriptionSource
  ) -> Share.Reader {
    while true {
      let share = open.with { open in
        guard let key else { return Share(history: History(keep: 0), subscribe: subscribe) {} }
        if let share = open[key], !share.hasEnded { return share }
        let history = History(
          keep: key.options.replay ? journalKeep : 0, keepsNewest: key.filter.base is [NostrFilter])
        let share = Share(history: history, subscribe: subscribe) {
          [weak self] in self?.forgetEnded(key)
        }
        open[key] = share
        return share
      }
      // Its last reader may have left in between.
      if let reader = share.join(replay: replay) { return reader }
    }
  }

  private func forgetEnded(_ key: Key) {
    // Dropped outside the lock, since it may be the last to hold a client.
    _ = open.with { $0[key]?.hasEnded == true ? $0.removeValue(forKey: key) : nil }
  }
}
