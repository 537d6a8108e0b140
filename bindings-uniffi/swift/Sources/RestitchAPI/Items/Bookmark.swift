/// Where the next loop over unnamed items starts: at the first that was not acknowledged.
final class Bookmark: Sendable {
  /// `unsettled` is the item that has this checkpoint, where there is no earlier one to start from.
  private typealias Place = (checkpoint: Checkpoint, unsettled: Offer?)

  private let place = Locked<Place?>(nil)

  func open(_ subscribe: (Start?) throws -> any OfferSource) throws -> any OfferSource {
    let place = place.value
    let source = try subscribe(place.map { .checkpoint($0.checkpoint.text) })
    return Reader(source, progress: Progress(self), first: place?.unsettled)
  }

  /// What one loop has settled.
  private final class Progress: Settler {
    /// A loop that does not acknowledge must not fill memory. Its bookmark stays where it is.
    private static let mostUnsettled = 10_000

    private struct State {
      var checkpoints = Queue<Checkpoint>()
      var firstToken: Int64 = 0
      var settledEarly: Set<Int64> = []
      var hasGivenUp = false
    }

    private let bookmark: Bookmark
    private let state = Locked(State())

    init(_ bookmark: Bookmark) { self.bookmark = bookmark }

    func track(_ offer: Offer) -> Offer {
      var tracked = offer
      tracked.settler = nil
      let token = state.with { state -> Int64? in
        if state.checkpoints.count >= Self.mostUnsettled { state.hasGivenUp = true }
        if state.hasGivenUp { return nil }
        state.checkpoints.append(offer.checkpoint)
        return state.firstToken + Int64(state.checkpoints.count) - 1
      }
      guard let token else { return tracked }
      if token == 0 { bookmark.place.with { $0 = $0 ?? (offer.checkpoint, tracked) } }
      if case .caughtUp = offer.body { ack(token) }
      (tracked.token, tracked.settler) = (token, self)
      return tracked
    }

    func ack(_ token: Int64) {
      state.with { state in
        guard token == state.firstToken else {
          if token > state.firstToken { state.settledEarly.insert(token) }
          return
        }
        repeat {
          if let passed = state.checkpoints.popFirst() { bookmark.place.exchange((passed, nil)) }
          state.firstToken += 1
        } while !state.settledEarly.isEmpty && state.settledEarly.remove(state.firstToken) != nil
      }
    }

    func discard(_ token: Int64) { ack(token) }
  }

  private final class Reader: OfferSource, @unchecked Sendable {
    private let source: any OfferSource
    private let progress: Progress
    /// Only the task that reads uses it.
    private var first: Offer?

    init(_ source: any OfferSource, progress: Progress, first: Offer?) {
      self.source = source
      self.progress = progress
      self.first = first
      self.first?.redelivered = true
    }

    func next() async throws -> Offer? {
      if Task.isCancelled { return nil }
      if let offer = nextIfReady() { return offer }
      return try await source.next().map(progress.track)
    }

    func nextIfReady() -> Offer? { (first.take() ?? source.nextIfReady()).map(progress.track) }
    func close() { source.close() }
  }
}
