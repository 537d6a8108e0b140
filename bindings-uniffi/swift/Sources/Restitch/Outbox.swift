internal import RestitchNative

/// The writes that were made with `outbox: true` and still wait.
public struct Outbox<Write: Sendable, Result: Sendable>: Sendable {
  let channel: Channel
  let readWrite: @Sendable (NativeWaitingWrite) throws -> Write
  let readResult: @Sendable (NativeResponse) throws -> Result

  private func list(after version: UInt32?) async throws -> (version: UInt32, writes: [Write]) {
    let response = try await channel.request(.listOutbox(after: version))
    guard case .listed(let list) = response else { throw RestitchError.mismatch }
    return (list.version, try list.writes.map(readWrite))
  }

  /// Oldest first, with those of earlier runs.
  public func list() async throws -> [Write] { try await list(after: nil).writes }

  /// The list now and after each change, until the client closes. A slow reader gets the latest.
  public func watch() -> AsyncThrowingStream<[Write], any Error> {
    let version = Locked<UInt32?>(nil)
    return AsyncThrowingStream {
      do {
        let list = try await list(after: version.value)
        version.exchange(list.version)
        return list.writes
      } catch let error as RestitchError where error.code == .closed || error.code == .cancelled {
        return nil
      }
    }
  }

  /// Waits for the final result of a write that is in the outbox, or has just left it.
  public func result(_ id: String) async throws -> Result {
    try readResult(await channel.request(.awaitWrite(id: id)))
  }

  /// Drops one write. Returns whether it was still waiting.
  @discardableResult
  public func cancel(_ id: String) async throws -> Bool {
    guard case .found(let wasWaiting) = try await channel.request(.cancelWrite(id: id)) else {
      throw RestitchError.mismatch
    }
    return wasWaiting
  }

  /// Drops them all, and erases damaged ones. A call that waits for one throws `cancelled`.
  public func clear() async throws { try await channel.waitFor(.clearOutbox) }
}
