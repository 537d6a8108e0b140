import Foundation
import MainActorApp
import Restitch
import XCTest

/// Callbacks that call back in, over a socket that answers synchronously, and many threads at once.
final class ReentrancyChecks: Check {
  func testHandlersAndTheTransportMaySubscribe() async throws {
    let relay = InstantRelay()
    let client = try relay.connect(options())
    try await client.connected()
    let (tapes, sends) = (Shared<[Tape<NostrEvent, Int64>]>([]), Shared(0))
    let subscribe: @Sendable () throws -> Void = {
      let tape = Tape(try client.subscribe(notes))
      tapes.with { $0.append(tape) }
    }
    relay.hook.value = { call in
      _ = (client.stats(), client.status.current)
      if call == .send, sends.next() <= 3 { try subscribe() }
    }
    defer { relay.hook.value = { _ in } }
    let (outer, handled) = (try client.subscribe(notes), Shared<[String]>([]))
    try await outer.run { item in
      guard case .event(let note) = item else { return try await outer.close() }
      let content = try note.event.content
      handled.with { $0.append(content) }
      if handled.value.count <= 3 { try subscribe() }
    }

    expect(handled.value, InstantRelay.stored)
    try await eventually { tapes.value.count == 6 }
    for tape in tapes.value { expect(try await tape.take(30).map(\.content), InstantRelay.stored) }
    try await client.close()
  }

  func testAHandlerMayAwaitTheCloseOfItsSubscriptionOrClient() async throws {
    for (closesClient, concurrency) in [(false, 1), (true, 1), (false, 4), (true, 4)] {
      let client = try InstantRelay().connect(options())
      let (subscription, calls) = (try client.subscribe(notes), Shared(0))
      try await subscription.run(concurrency: concurrency) { _ in
        _ = calls.next()
        // A close that waited for its own handler would outlast the test.
        if closesClient {
          try await client.close(drainMs: 3_600_000)
        } else {
          try await subscription.close(drainMs: 3_600_000)
        }
      }
      XCTAssert((1...concurrency).contains(calls.value), "\(calls.value) calls")
      try await client.close()
    }
  }

  func testALoopMayAwaitTheCloseOfItsClient() async throws {
    let client = try InstantRelay().connect(options())
    var count = 0
    for try await _ in try client.subscribe(notes) {
      count += 1
      try await client.close(drainMs: 3_600_000)
    }
    expect(count, 1)
  }

  func testASignerMayAwaitTheCloseOfItsClient() async throws {
    let (held, closed) = (Shared<NostrClient?>(nil), Shared(false))
    let signer = ClosureSigner { _ in
      try await Tape(XCTUnwrap(held.value).subscribe(notes)).take(30)
      try await held.value?.close()
      closed.value = true
      throw Trouble("too late")
    }
    let client = try InstantRelay().connect(options(), signer: signer)
    held.value = client
    try await expectError(.closed) {
      try await client.publish(NostrEventTemplate(kind: 1), timeoutMs: 3_600_000)
    }
    try await eventually { closed.value }
  }

  func testTheTransportAndOnErrorMayCloseTheClient() async throws {
    for closer in [nil, InstantRelay.Call.dial, .send, .close] {
      let (relay, held) = (InstantRelay(), Shared<NostrClient?>(nil))
      let close: @Sendable () -> Void = { Task { try await held.value?.close() } }
      var options = options()
      if closer == nil { options.onError = { _ in close() } }
      let client = try relay.connect(options)
      held.value = client
      let tape = Tape(try client.subscribe(notes))
      try await tape.caughtUp()
      relay.hook.value = { if $0 == closer { close() } }
      relay.latest.value?.onText(["not JSON"])
      relay.latest.value?.onClose(CloseInfo())

      try await tape.loop.value
      try await eventually { relay.count(.close) == relay.count(.dial) }
      try await eventually { client.status.current.state == .closed }
    }
  }

  func testEightThreadsSubscribeCancelAndCloseAtOnce() async throws {
    for round in 0..<40 {
      let relay = InstantRelay()
      let client = try relay.connect(options())
      let (gate, tasks, finished) = (
        DispatchGroup(), Shared<[Task<Void, any Error>]>([]), Shared(0)
      )
      for _ in 0..<8 { gate.enter() }
      for thread in 0..<8 {
        Thread.detachNewThread {
          gate.leave()
          gate.wait()
          for turn in 0..<10 {
            let closes = thread % 4 == 0 && turn == round % 10
            let task =
              closes ? Task { try await client.close() } : Self.churn(client, way: thread + turn)
            tasks.with { $0.append(task) }
            if turn % 3 == 0 { Self.block(until: task) }
          }
          _ = finished.next()
        }
      }
      try await eventually { finished.value == 8 }
      for task in tasks.value { try await task.value }
      expect(client.status.current.state, .closed)
      try await eventually { relay.count(.close) == relay.count(.dial) }
    }
  }

  func testTheMainActorSharesAClientWithABackgroundTask() async throws {
    let relay = try await start(.nostr)
    try await relay.publish(2)
    let timeline = try await Timeline(relay: relay.url)
    let following = Task { try await timeline.follow() }
    try await eventually {
      await [timeline.shown, timeline.indexed] == [["1", "0"], ["1", "0"]]
    }
    try await timeline.close()
    try await following.value
    expect(await timeline.state, .closed)
  }

  /// Subscribes on the calling thread, and ends that in one of four ways.
  private static func churn(_ client: NostrClient, way: Int) -> Task<Void, any Error> {
    let subscription: NostrSubscription
    do {
      subscription = try client.subscribe(notes)
    } catch {
      return Task { expect((error as? RestitchError)?.code, .closed) }
    }
    let seen = Shared<[String]>([])
    let record: @Sendable (NostrItem) async throws -> Void = { item in
      guard case .event(let note) = item else { return try await subscription.close() }
      let content = try note.event.content
      seen.with { $0.append(content) }
    }
    let task = Task {
      if way % 2 == 0 {
        try await subscription.run(record)
      } else {
        for try await item in subscription { try await record(item) }
      }
      expect(seen.value, contents(0..<seen.value.count))
    }
    if way % 4 < 2 { task.cancel() }
    return task
  }

  private static func block(until task: Task<Void, any Error>) {
    let ended = DispatchSemaphore(value: 0)
    Task {
      _ = await task.result
      ended.signal()
    }
    ended.wait()
  }
}
