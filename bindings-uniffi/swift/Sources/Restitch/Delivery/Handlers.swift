internal import RestitchNative

/// Starts a handler for each item that the core releases, until the subscription ends.
struct Handlers<Element: Sendable>: Sendable {
  /// A `key` that throws fails its item, as the handler would have.
  private struct Job {
    let token: Int64
    let item: Element
    var keyError: (any Error)?
  }

  /// The items that were built ahead, to learn their keys.
  private final class Keyed {
    var jobs: [Int64: Job] = [:]
  }

  let reader: Reader
  let build: @Sendable (Offer) throws -> Element
  let concurrency: Int
  let key: (@Sendable (Element) throws -> String?)?
  let onError: (@Sendable (any Error, Element) async throws -> ErrorChoice)?
  let handler: @Sendable (Element) async throws -> Void

  /// Cancelling this cancels the handlers. Only the core ends it.
  func run() async throws {
    let keyed = Keyed()
    let consumer = Consumer(reader) { offers, forgetting in
      if forgetting { keyed.jobs = [:] }
      if let key { try setKeys(of: offers, by: key, keeping: keyed) }
    }
    try await withThrowingTaskGroup(of: Void.self) { group in
      var uncollected = 0
      while true {
        switch try consumer.next() {
        case .start(let offer) where concurrency == 1:
          try await handleInTurn(from: offer, of: consumer, keyed)
        case .start(let offer):
          let job = try job(offer, keyed)
          // The core has freed a lane, so one of these has finished.
          if uncollected == concurrency { try await group.next() } else { uncollected += 1 }
          group.addTask {
            if await handle(job) { reader.finish(job.token) }
            reader.wakeup.wake()
          }
        case .wait: await reader.wakeup.wait()
        case .yield: await Task.yield()
        case .done: return
        }
      }
    }
  }

  private func setKeys(
    of offers: [Offer], by key: (Element) throws -> String?, keeping keyed: Keyed
  )
    throws
  {
    var (tokens, keys) = ([Int64](), [String]())
    for offer in offers {
      var job = Job(token: offer.token, item: try build(offer))
      do {
        if let key = try key(job.item) {
          tokens.append(offer.token)
          keys.append(key)
        }
      } catch {
        job.keyError = error
      }
      keyed.jobs[offer.token] = job
    }
    if !keys.isEmpty { reader.core.setKeys(sub: reader.sub, tokens: tokens, keys: keys) }
  }

  private func job(_ offer: Offer, _ keyed: Keyed) throws -> Job {
    if key != nil, let job = keyed.jobs.removeValue(forKey: offer.token) { return job }
    return Job(token: offer.token, item: try build(offer))
  }

  private func handleInTurn(from first: Offer, of consumer: Consumer, _ keyed: Keyed) async throws {
    var offer = first
    while await handle(try job(offer, keyed)) {
      guard let next = consumer.goOn() else { return reader.finish(offer.token) }
      offer = next
    }
  }

  /// Returns whether the handler succeeded. If not, the item is settled.
  private func handle(_ job: Job) async -> Bool {
    await RunningHandler.mark(reader) {
      do {
        if let error = job.keyError { throw error }
        try await handler(job.item)
        return true
      } catch {
        await fail(job.token, job.item, error)
        return false
      }
    }
  }

  private func fail(_ token: Int64, _ item: Element, _ thrown: any Error) async {
    var (choice, thrown) = (ErrorChoice.replay, thrown)
    do {
      // A handler that was told to give up has not failed, and `skip` would lose its item.
      if let onError, !Task.isCancelled { choice = try await onError(thrown, item) }
    } catch {
      (choice, thrown) = (Task.isCancelled ? .replay : .stop, error)
    }
    if choice != .skip, !Task.isCancelled { reader.lastThrown = thrown }
    let outcome: NativeOutcome =
      switch choice {
      case .retry: .retry(reader.causes.note(thrown))
      case .skip: .discard
      case .replay: .replay(reader.causes.note(thrown))
      case .stop: .stop(reader.causes.note(thrown))
      }
    reader.settle(token, outcome)
  }
}
