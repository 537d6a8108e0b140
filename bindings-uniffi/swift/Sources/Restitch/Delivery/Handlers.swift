internal import RestitchNative

/// Starts a handler for each item that the core releases, until the subscription ends.
struct Handlers<Element: Sendable>: Sendable {
  /// A `key` that throws fails its item, as the handler would have.
  private typealias Job = (item: Element, keyError: (any Error)?)

  let reader: Reader
  let build: @Sendable (Offer) throws -> Element
  let concurrency: Int
  let key: (@Sendable (Element) throws -> String?)?
  let onError: (@Sendable (any Error, Element) async throws -> ErrorChoice)?
  let handler: @Sendable (Element) async throws -> Void

  /// Cancelling this cancels the handlers. Only the core ends it.
  func run() async throws {
    let consumer = Consumer(reader, build: prepare)
    try await withThrowingTaskGroup(of: Void.self) { group in
      var uncollected = 0
      while true {
        switch try consumer.next() {
        case .start(let token, let job) where concurrency == 1:
          await handleInTurn(from: token, job, of: consumer)
        case .start(let token, let job):
          // The core has freed a lane, so one of these has finished.
          if uncollected == concurrency { try await group.next() } else { uncollected += 1 }
          group.addTask {
            if await handle(token, job) { reader.finish(token) }
            reader.wakeup.wake()
          }
        case .wait: await reader.wakeup.wait()
        case .yield: await Task.yield()
        case .done: return
        }
      }
    }
  }

  private func prepare(_ offers: [Offer]) throws -> [Job] {
    var (tokens, keys) = ([Int64](), [String]())
    let jobs = try offers.map { offer -> Job in
      let item = try build(offer)
      do {
        guard let key = try key?(item) else { return (item, nil) }
        tokens.append(offer.token)
        keys.append(key)
        return (item, nil)
      } catch {
        return (item, error)
      }
    }
    if !keys.isEmpty { reader.core.setKeys(sub: reader.sub, tokens: tokens, keys: keys) }
    return jobs
  }

  private func handleInTurn(from token: Int64, _ job: Job, of consumer: Consumer<Job>) async {
    var current = (token: token, element: job)
    while await handle(current.token, current.element) {
      guard let next = consumer.goOn() else { return reader.finish(current.token) }
      current = next
    }
  }

  /// Returns whether the handler succeeded. If not, the item is settled.
  private func handle(_ token: Int64, _ job: Job) async -> Bool {
    await RunningHandler.mark(reader) {
      do {
        if let error = job.keyError { throw error }
        try await handler(job.item)
        return true
      } catch {
        await fail(token, job.item, error)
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
