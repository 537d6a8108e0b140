/// The writes that were made with `outbox: true` and still wait.
public struct Outbox<Write: Sendable, Result: Decodable & Sendable>: Sendable {
  private let backend: any OutboxBackend<Write, Result>

  /// The results of writes that no caller was waiting for. Every loop gets each one, and a result
  /// comes again until it is acknowledged.
  public let results: Items<ResultItem<Result>>

  package init(_ backend: any OutboxBackend<Write, Result>, results: Items<ResultItem<Result>>) {
    self.backend = backend
    self.results = results
  }

  /// Oldest first, with those of earlier runs.
  public func list() async throws -> [Write] { try await backend.list(after: nil).writes }

  /// The list now and after each change, until the client closes. A slow reader gets the latest.
  public func watch() -> AsyncThrowingStream<[Write], any Error> {
    let version = Locked<UInt32?>(nil)
    return AsyncThrowingStream {
      do {
        let list = try await backend.list(after: version.value)
        version.exchange(list.version)
        return list.writes
      } catch {
        if error is CancellationError || (error as? RestitchError)?.code == .closed { return nil }
        throw error
      }
    }
  }

  /// Waits for the final result of a write that is in the outbox, or has just left it.
  public func result(_ id: String) async throws -> Result { try await backend.result(id) }

  /// Drops one write. Returns whether it was still waiting.
  @discardableResult
  public func cancel(_ id: String) async throws -> Bool { try await backend.cancel(id) }

  /// Drops them all, and erases damaged ones. A call that waits for one throws `cancelled`.
  public func clear() async throws { try await backend.clear() }
}

package protocol OutboxBackend<Write, Result>: Sendable {
  associatedtype Write: Sendable
  associatedtype Result: Sendable

  /// Waits until the list is no longer that version.
  func list(after version: UInt32?) async throws -> (version: UInt32, writes: [Write])
  func result(_ id: String) async throws -> Result
  func cancel(_ id: String) async throws -> Bool
  func clear() async throws
}
