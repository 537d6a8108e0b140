/// The settled items that a late reader gets. It keeps the same ones as the journal.
struct History: Sendable {
  let keep: Int
  /// Nostr reads newest first, so there the last to be settled may be the oldest.
  private let keepsNewest: Bool
  private var entries: [(offer: Offer, date: Int64)] = []

  init(keep: Int, keepsNewest: Bool = false) {
    self.keep = keep
    self.keepsNewest = keepsNewest
  }

  /// In the order of settling.
  var elements: [Offer] { kept.map(\.offer) }

  mutating func append(_ offer: Offer) {
    var date = entries.last?.date ?? 0
    if keepsNewest, case .event(let event) = offer.body { date = Int64(event.cursor) ?? date }
    entries.append((offer, date))
    // Not after each item, since it sorts.
    if entries.count > 2 * keep { entries = kept }
  }

  private var kept: [(offer: Offer, date: Int64)] {
    let oldestFirst = entries.indices.sorted { (entries[$0].date, $0) < (entries[$1].date, $1) }
    return oldestFirst.suffix(keep).sorted().map { entries[$0] }
  }
}
