/// The items that a share has settled last, for a loop that joins or returns while others read on.
struct Recent {
  private static let mostItems = 1000
  private static let mostBytes = 8 << 20

  private struct Entry {
    let offer: Offer
    var settledBy: [Seat]
  }

  private struct KnownSeat { weak var seat: Seat? }

  private var entries: [Int64: Entry] = [:]
  private var order = Queue<Int64>()
  private var bytes = 0
  private var seats: [KnownSeat] = []
  /// All that it has let go of, for a seat that is new.
  private var letGo: Missed?
  /// What each reader was given of these and has not settled.
  private var lent: [Int: (seat: Seat, offers: [Int64: Offer])] = [:]

  /// What the seat has yet to settle, after a gap for what is no longer kept.
  mutating func lend(to reader: Int, of seat: Seat) -> [Offer] {
    seats.removeAll { $0.seat == nil }
    if !seats.contains(where: { $0.seat === seat }) {
      seats.append(KnownSeat(seat: seat))
      if let letGo, seat.gap == nil { seat.miss(letGo) }
    }
    let offers = order.elements.compactMap { entries[$0] }
      .filter { entry in !entry.settledBy.contains { $0 === seat } }.map(\.offer)
    lent[reader] = (seat, Dictionary(uniqueKeysWithValues: offers.map { ($0.token, $0) }))
    return (seat.gap.map { [$0] } ?? []) + offers
  }

  mutating func settle(_ token: Int64, by reader: Int) {
    guard lent[reader]?.offers.removeValue(forKey: token) != nil, let seat = lent[reader]?.seat
    else { return }
    entries[token]?.settledBy.append(seat)
  }

  mutating func leave(_ reader: Int) {
    guard let (seat, offers) = lent.removeValue(forKey: reader) else { return }
    for (token, offer) in offers where entries[token] == nil { seat.miss(Missed(offer)) }
  }

  mutating func keep(_ offer: Offer, token: Int64, settledBy: [Seat]) {
    var kept = offer
    (kept.token, kept.redelivered) = (token, true)
    entries[token] = Entry(offer: kept, settledBy: settledBy)
    order.append(token)
    bytes += offer.size
    while order.count > Self.mostItems || bytes > Self.mostBytes { dropOldest() }
  }

  /// The name moves on without the seats that are away, so each is told what it has not had.
  mutating func dropAll() { while order.count > 0 { dropOldest() } }

  private mutating func dropOldest() {
    guard let token = order.popFirst(), let entry = entries.removeValue(forKey: token) else {
      return
    }
    bytes -= entry.offer.size
    let missed = Missed(entry.offer)
    letGo = missed.joined(to: letGo)
    for known in seats {
      guard let seat = known.seat, !entry.settledBy.contains(where: { $0 === seat }),
        !lent.values.contains(where: { $0.seat === seat && $0.offers[token] != nil })
      else { continue }
      seat.miss(missed)
    }
  }
}
