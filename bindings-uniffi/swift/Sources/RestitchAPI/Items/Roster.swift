/// The readers of a shared subscription: what each has yet to read, and to acknowledge.
struct Roster {
  /// What a change leaves to be done outside the lock.
  struct Effects {
    fileprivate var settled: [(offer: Offer, isUsed: Bool)] = []
    fileprivate var woken: [Wakeup] = []

    func perform() {
      for (offer, isUsed) in settled {
        if isUsed { offer.settler?.ack(offer.token) } else { offer.settler?.discard(offer.token) }
      }
      for wakeup in woken { wakeup.wake() }
    }
  }

  private struct Reader {
    let wantsHistory: Bool
    let seat: Seat?
    let wakeup: Wakeup
    var unread = Queue<Offer>()
    var hasCaughtUp = false
  }

  private struct Unsettled {
    let offer: Offer
    var owedBy: [Int]
    var settledBy: [Seat] = []
    /// Nil until a reader has settled it.
    var isUsed: Bool?
  }

  private var readers: [Int: Reader] = [:]
  private var lastReader = 0
  /// By tokens of its own, since those of the subscription start over with it.
  private var unsettled: [Int64: Unsettled] = [:]
  private var lastToken: Int64 = 0
  private var history: History
  private var recent = Recent()
  /// After a start over, the history that the readers have had already.
  private var known: Set<AnyHashable> = []
  private var lastCaughtUp: Offer?
  private var effects = Effects()
  private var hasNews = false

  init(history: History = History(keep: 0)) { self.history = history }

  var hasReaders: Bool { !readers.isEmpty }
  var hasIdleReader: Bool { readers.values.contains { $0.unread.count == 0 } }

  mutating func takeEffects() -> Effects {
    defer { (effects, hasNews) = (Effects(), false) }
    if hasNews { effects.woken = readers.values.map(\.wakeup) }
    return effects
  }

  mutating func join(replay: Bool, seat: Seat?, wakeup: Wakeup) -> Int {
    lastReader += 1
    var reader = Reader(wantsHistory: replay, seat: seat, wakeup: wakeup)
    for offer in replay ? history.elements : [] { reader.unread.append(offer) }
    if let seat {
      for offer in recent.lend(to: lastReader, of: seat) { reader.unread.append(offer) }
    }
    for (token, entry) in unsettled.sorted(by: { $0.key < $1.key }) {
      var offer = entry.offer
      (offer.token, offer.redelivered) = (token, true)
      reader.unread.append(offer)
      unsettled[token]?.owedBy.append(lastReader)
    }
    readers[lastReader] = reader
    return lastReader
  }

  mutating func leave(_ reader: Int) {
    guard readers.removeValue(forKey: reader) != nil else { return }
    for token in unsettled.keys.sorted() { settle(token, by: reader, isUsed: nil) }
    recent.leave(reader)
  }

  mutating func end() { recent.dropAll() }

  /// For a reader that has joined after the last `caughtUp`.
  mutating func tellCaughtUp(_ reader: Int) {
    guard let lastCaughtUp, readers[reader]?.hasCaughtUp == false else { return }
    readers[reader]?.unread.append(lastCaughtUp)
  }

  func hasUnread(_ reader: Int) -> Bool { readers[reader]?.unread.count ?? 0 > 0 }

  mutating func wakeAll() { hasNews = true }

  mutating func take(for reader: Int) -> Offer? { readers[reader]?.unread.popFirst() }

  mutating func add(_ offer: Offer) {
    var copy = offer
    if case .caughtUp = offer.body {
      // It holds nothing to lose, so no reader has to acknowledge it.
      effects.settled.append((offer, true))
      copy.settler = nil
      (lastCaughtUp, known) = (copy, [])
      for id in Array(readers.keys) { readers[id]?.hasCaughtUp = true }
    } else if offer.source == .journal {
      effects.settled.append((offer, true))
      if let identity = offer.identity, known.contains(identity) { return }
      copy = remember(offer)
    } else {
      lastToken += 1
      copy.token = lastToken
      if !known.isEmpty, offer.identity.map(known.contains) == true { copy.redelivered = true }
      unsettled[lastToken] = Unsettled(offer: offer, owedBy: Array(readers.keys))
    }
    var index = readers.startIndex
    while index != readers.endIndex {
      if copy.source != .journal || readers.values[index].wantsHistory {
        readers.values[index].unread.append(copy)
      }
      readers.formIndex(after: &index)
    }
    hasNews = true
  }

  /// `isUsed` is nil for a reader that has left.
  mutating func settle(_ token: Int64, by reader: Int, isUsed: Bool?) {
    guard var entry = unsettled[token], let place = entry.owedBy.firstIndex(of: reader) else {
      return recent.settle(token, by: reader)
    }
    entry.owedBy.remove(at: place)
    if let isUsed { entry.isUsed = isUsed || entry.isUsed == true }
    if let seat = readers[reader]?.seat { entry.settledBy.append(seat) }
    guard entry.owedBy.isEmpty, let isUsed = entry.isUsed else {
      unsettled[token] = entry
      return
    }
    unsettled[token] = nil
    effects.settled.append((entry.offer, isUsed))
    recent.keep(entry.offer, token: token, settledBy: entry.settledBy)
    if isUsed, history.keep > 0 { remember(entry.offer) }
  }

  /// A new subscription takes over, and brings again whatever is still unsettled.
  mutating func startOver(history replacement: History? = nil) {
    history = replacement ?? history
    let pending = Set(unsettled.keys)
    (unsettled, lastCaughtUp) = ([:], nil)
    known = Set(history.elements.compactMap(\.identity))
    for (id, reader) in readers {
      readers[id]?.unread = Queue()
      for offer in reader.unread.elements {
        if case .caughtUp = offer.body { continue }
        let comesAgain =
          offer.source != .journal && !(offer.settler is Seat) && pending.contains(offer.token)
        if !comesAgain { readers[id]?.unread.append(offer) }
      }
    }
  }

  @discardableResult
  private mutating func remember(_ offer: Offer) -> Offer {
    var kept = offer
    (kept.settler, kept.source, kept.redelivered) = (nil, .journal, true)
    history.append(kept)
    return kept
  }
}
