import RestitchAPI

/// What a client does with its outbox, whatever the writes are.
protocol FakeWrites: Sendable {
  var count: Int { get }
  func send()
  func close()
}

final class FakeOutbox<Write: Identifiable<String> & Sendable, Result: Decodable & Sendable>:
  OutboxBackend, FakeWrites
{
  private struct State {
    var waiting: [(write: Write, send: @Sendable () -> Result)] = []
    var ended: [String: Swift.Result<Result, RestitchError>] = [:]
    var version: UInt32 = 0
    var isClosed = false
    var watchers: [Wakeup] = []
  }

  private let state = Locked(State())
  private let results = Script<Never>()

  var count: Int { state.with { $0.waiting.count } }

  func outbox(_ shares: Shares) -> Outbox<Write, Result> {
    Outbox(self, results: shares.results { [results] in try results.open(name: "results") })
  }

  func add(_ write: Write, send: @escaping @Sendable () -> Result) {
    change { $0.waiting.append((write, send)) }
  }

  func send() {
    for (write, send) in state.value.waiting { end(write.id, .success(send())) }
  }

  func close() {
    change { $0.isClosed = true }
    results.close()
  }

  func list(after version: UInt32?) async throws -> (version: UInt32, writes: [Write]) {
    try await wait { $0.version == version ? nil : ($0.version, $0.waiting.map(\.write)) }
  }

  func result(_ id: String) async throws -> Result {
    try await wait { state in
      let isWaiting = state.waiting.contains { $0.write.id == id }
      return isWaiting ? nil : state.ended[id] ?? .failure(.invalid("id", "names no write"))
    }.get()
  }

  func cancel(_ id: String) -> Bool {
    end(id, .failure(RestitchError(.cancelled, "the write was dropped")))
  }

  func clear() { for entry in state.value.waiting { _ = cancel(entry.write.id) } }

  /// Returns whether the write was still waiting.
  @discardableResult
  private func end(_ id: String, _ outcome: Swift.Result<Result, RestitchError>) -> Bool {
    var wasWaiting = false
    change { state in
      guard let index = state.waiting.firstIndex(where: { $0.write.id == id }) else { return }
      state.waiting.remove(at: index)
      (state.ended[id], wasWaiting) = (outcome, true)
    }
    guard wasWaiting else { return false }
    switch outcome {
    case .success(let result):
      results.add(.result(WriteOutcome(id: id, partial: false, result: result, error: nil)))
    case .failure(let error):
      results.add(.result(WriteOutcome(id: id, partial: true, result: nil, error: error)))
    }
    return true
  }

  private func change(_ edit: (inout State) -> Void) {
    let watchers = state.with { state in
      edit(&state)
      state.version += 1
      defer { state.watchers = [] }
      return state.watchers
    }
    for watcher in watchers { watcher.wake() }
  }

  private func wait<Value>(for read: (State) -> Value?) async throws -> Value {
    while true {
      try Task.checkCancellation()
      let wakeup = Wakeup()
      let value = try state.with { state -> Value? in
        if state.isClosed { throw RestitchError.fakeIsClosed }
        if let value = read(state) { return value }
        state.watchers.append(wakeup)
        return nil
      }
      if let value { return value }
      await wakeup.waitUnlessCancelled()
    }
  }
}
