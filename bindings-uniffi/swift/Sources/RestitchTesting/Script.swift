import RestitchAPI

/// All that a test has emitted, and what each name has settled of it.
final class Script<Subject: Sendable>: Sendable {
  private struct Line {
    let body: Offer.Body
    /// What a filter looks at. Nil for what every subscription gets.
    let subject: Subject?
  }

  private struct Place {
    var next: Int
    var history: [Int]
    var failure: RestitchError?
    var isCaughtUp = false
    let wakeups = (items: Wakeup(), status: Wakeup())
  }

  private struct State {
    var lines: [Line] = []
    /// By name and line, whether the item was used.
    var settled: [String: [Int: Bool]] = [:]
    var handedOut: [String: Set<Int>] = [:]
    var open: [Int: Place] = [:]
    var opened = 0
    var status = SubscriptionStatus(phase: .live)
    var failure: RestitchError?
    var isClosed = false
  }

  private let state = Locked(State())

  var openCount: Int { state.with { $0.open.count } }

  func add(_ body: Offer.Body, subject: Subject? = nil) {
    change { $0.lines.append(Line(body: body, subject: subject)) }
  }

  /// With none open, the next subscription fails.
  func fail(_ error: RestitchError) {
    change { state in
      if state.open.isEmpty { state.failure = error }
      for id in state.open.keys { state.open[id]?.failure = error }
    }
  }

  func show(_ status: SubscriptionStatus) { change { $0.status = status } }
  func forget(_ name: String) { state.with { ($0.settled[name], $0.handedOut[name]) = (nil, nil) } }
  func close() { change { $0.isClosed = true } }

  func open(
    name: String?, replay: Bool = false, start: Start? = nil,
    matches: @escaping @Sendable (Subject) -> Bool = { _ in true }
  ) throws -> any SubscriptionSource {
    try state.with { state in
      if state.isClosed { throw RestitchError.fakeIsClosed }
      let settled = replay ? name.flatMap { state.settled[$0] } : nil
      state.opened += 1
      state.open[state.opened] = Place(
        next: start.flatMap { Int($0.text) } ?? 0,
        history: (settled ?? [:]).filter(\.value).keys.sorted(by: >),
        failure: state.failure.take())
      return Source(script: self, id: state.opened, name: name, matches: matches)
    }
  }

  private func change(_ edit: (inout State) -> Void) {
    state.with(edit)
    for place in state.value.open.values {
      place.wakeups.items.wake()
      place.wakeups.status.wake()
    }
  }

  /// Apart from the source, so that an item which the app keeps does not keep that open.
  private final class Ledger: Settler {
    private let script: Script
    private let name: String

    init(_ script: Script, name: String) {
      self.script = script
      self.name = name
    }

    func ack(_ token: Int64) {
      script.state.with { $0.settled[name, default: [:]][Int(token)] = true }
    }

    func discard(_ token: Int64) {
      script.state.with { $0.settled[name, default: [:]][Int(token)] = false }
    }
  }

  private final class Source: SubscriptionSource {
    private let script: Script
    private let id: Int
    private let name: String?
    private let matches: @Sendable (Subject) -> Bool

    init(script: Script, id: Int, name: String?, matches: @escaping @Sendable (Subject) -> Bool) {
      self.script = script
      self.id = id
      self.name = name
      self.matches = matches
    }

    deinit { close() }

    private var place: Place? { script.state.with { $0.isClosed ? nil : $0.open[id] } }
    var isClosed: Bool { place == nil }
    var isCaughtUp: Bool { place?.isCaughtUp == true }

    func next() async throws -> Offer? {
      while !Task.isCancelled, let place {
        if let offer = nextIfReady() { return offer }
        if let failure = place.failure { throw failure }
        await place.wakeups.items.waitUnlessCancelled()
      }
      return nil
    }

    func nextIfReady() -> Offer? {
      script.state.with { state in
        guard var place = state.open[id] else { return nil }
        defer { state.open[id] = place }
        if let index = place.history.popLast() {
          let body = state.lines[index].body
          return Offer(
            body, source: .journal, redelivered: true, checkpoint: Checkpoint(count: index + 1))
        }
        while place.next < state.lines.count {
          place.next += 1
          if let offer = offer(place.next - 1, &place, &state) { return offer }
        }
        return nil
      }
    }

    private func offer(_ index: Int, _ place: inout Place, _ state: inout State) -> Offer? {
      let line = state.lines[index]
      guard line.subject.map(matches) != false else { return nil }
      var offer = Offer(line.body, token: Int64(index), checkpoint: Checkpoint(count: index + 1))
      if case .caughtUp = line.body {
        place.isCaughtUp = true
      } else if let name {
        if state.settled[name]?[index] != nil { return nil }
        offer.redelivered = !state.handedOut[name, default: []].insert(index).inserted
        offer.settler = Ledger(script, name: name)
      }
      return offer
    }

    func watchStatus(_ show: @Sendable (SubscriptionStatus) -> Void) async {
      while !Task.isCancelled, let place {
        show(script.state.with { $0.status })
        await place.wakeups.status.waitUnlessCancelled()
      }
    }

    func close() {
      let place = script.state.with { $0.open.removeValue(forKey: id) }
      place?.wakeups.items.wake()
      place?.wakeups.status.wake()
    }
  }
}

extension RestitchError {
  static let fakeIsClosed = Self(.closed, "the client is closed")
}
