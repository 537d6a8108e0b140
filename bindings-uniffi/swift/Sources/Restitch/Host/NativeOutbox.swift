internal import RestitchNative

struct NativeOutbox<Write: Sendable, Result: Decodable & Sendable>: OutboxBackend {
  let channel: Channel
  let readWrite: @Sendable (NativeWaitingWrite) throws -> Write
  let readResult: @Sendable (NativeResponse) throws -> Result

  var outbox: Outbox<Write, Result> {
    Outbox(self, results: channel.shares.results { [channel] in ResultsSource(channel) })
  }

  func list(after version: UInt32?) async throws -> (version: UInt32, writes: [Write]) {
    let response = try await channel.request(.listOutbox(after: version))
    guard case .listed(let list) = response else { throw RestitchError.mismatch }
    return (list.version, try list.writes.map(readWrite))
  }

  func result(_ id: String) async throws -> Result {
    try readResult(await channel.request(.awaitWrite(id: id)))
  }

  func cancel(_ id: String) async throws -> Bool {
    guard case .found(let wasWaiting) = try await channel.request(.cancelWrite(id: id)) else {
      throw RestitchError.mismatch
    }
    return wasWaiting
  }

  func clear() async throws { try await channel.waitFor(.clearOutbox) }
}
