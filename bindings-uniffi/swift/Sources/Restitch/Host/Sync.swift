internal import RestitchNative

private final class SyncWaiter: NativeSyncWaiter {
  let answer = Answer<SyncResult>()
  private let causes: Causes

  init(_ causes: Causes) { self.causes = causes }

  func done(synced: NativeSynced) {
    answer.give(.success(SyncResult(caughtUp: synced.caughtUp, unsent: Int(synced.unsent))))
  }

  func failed(fault: NativeFault) { answer.give(.failure(causes.error(fault))) }
}

extension Channel {
  /// A cancelled sync still commits and unlocks the store, since the app may be suspended next.
  func sync(_ lists: [any Syncable], timeout: Duration, closes: Bool) async throws -> SyncResult {
    guard timeout > .zero else { throw RestitchError.invalid("timeout", "must be above zero") }
    let readers = lists.map { $0.startReading() }
    let waiter = SyncWaiter(listener.causes)
    var outcome: Result<SyncResult, any Error>
    do {
      try typed { try core.sync(timeoutMs: timeout.milliseconds, closes: closes, waiter: waiter) }
      outcome = .success(
        try await passingOnCancellation(waiter.answer.wait) { [self] in
          if closes { _ = beginClose(drainMs: 0) } else { giveUp(waiter) }
        })
    } catch {
      outcome = .failure(error)
    }
    for reader in readers { reader.cancel() }
    for reader in readers {
      if case .failure(let error) = await reader.result { outcome = .failure(error) }
    }
    if closes { beginClose(drainMs: 0).reportFailure(to: listener.onError) }
    if !closes { await awaitClosingStreams() }
    if Task.isCancelled { throw CancellationError() }
    return try outcome.get()
  }

  private func giveUp(_ waiter: SyncWaiter) {
    if !device.cutGraceShort() { waiter.answer.give(.failure(CancellationError())) }
  }

  /// Each ends with a commit, which locks the file once more.
  private func awaitClosingStreams() async {
    for reader in listener.readers.value.values { _ = try? await reader.closing.value?.wait() }
  }
}
