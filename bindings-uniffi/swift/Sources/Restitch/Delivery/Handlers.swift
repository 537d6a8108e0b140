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
        case .start(let offer, let job) where concurrency == 1:
          await handle(offer, job)
        case .start(let offer, let job):
          // The core has freed a lane, so one of these has finished.
          if uncollected == concurrency { try await group.next() } else { uncollected += 1 }
          group.addTask {
            await handle(offer, job)
            reader.wake()
          }
        case .wait: await reader.wait()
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

  private func handle(_ offer: Offer, _ job: Job) async {
    await RunningHandler.mark(reader) {
      do {
        if let error = job.keyError { throw error }
        try await handler(job.item)
        reader.ack(offer)
      } catch {
        await fail(offer, job.item, error)
      }
    }
  }

  private func fail(_ offer: Offer, _ item: Element, _ thrown: any Error) async {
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
      case .retry: .retry(messageOf(thrown))
      case .skip: .discard
      case .replay: .replay(messageOf(thrown))
      case .stop: .stop(messageOf(thrown))
      }
    reader.settle(offer, outcome)
  }
}
