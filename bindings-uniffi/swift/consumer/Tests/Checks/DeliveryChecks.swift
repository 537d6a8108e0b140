import Restitch
import XCTest

/// Acknowledging, stores and cancellation.
final class DeliveryChecks: Check {
  func testANameResumesAfterWhatWasAcknowledgedInEveryStore() async throws {
    let own = DictionaryStore()
    for store in [.memory(), try await Store.file(at: temporaryFile()), .custom(own)] {
      let first = try InstantRelay().connect(options(store: store))
      var count = 0
      for try await item in try first.subscribe(notes, name: "notes", ack: .manual) {
        count += 1
        if count > 10 { break }
        item.ack()
        item.ack()
      }
      try await first.close()

      let second = try InstantRelay().connect(options(store: store))
      let subscription = try second.subscribe(notes, name: "notes", ack: .onNext)
      expect(try await Tape(subscription).take(20).map(\.content), contents(10..<30))
      let rival = try InstantRelay().connect(options(store: store))
      try await expectError(.storeLocked) {
        try await rival.subscribe(notes, name: "notes").run { _ in }
      }
      try await subscription.close()

      try await second.forget("notes")
      let afresh = Tape(try second.subscribe(notes, name: "notes", ack: .onNext))
      expect(try await afresh.take(30).map(\.content), InstantRelay.stored)
      try await second.close()
    }
    try await eventually { own.locked.value.isEmpty }
  }

  func testANameIsFreeRightAfterItsLoopIsLeft() async throws {
    let client = try InstantRelay().connect(options())
    for expected in contents(0..<10) {
      for try await case .event(let note) in try client.subscribe(
        notes, name: "notes", ack: .manual)
      {
        expect(try note.event.content, expected)
        note.ack()
        break
      }
    }
    try await client.close()
  }

  func testANameIsFreeRightAfterItsTaskIsCancelled() async throws {
    let client = try InstantRelay().connect(options())
    for _ in 0..<30 {
      let tape = Tape(try client.subscribe(notes, name: "notes", ack: .onNext))
      try await tape.caughtUp()
      tape.loop.cancel()
    }
    expect(errors.value, [])
    try await client.close()
  }

  func testACheckpointResumesAfterItsItem() async throws {
    let server = try await start(.jetstream)
    let client = try JetstreamClient.connect(urls: [server.url], options: options())
    let tape = Tape(try client.subscribe())
    try await tape.caughtUp()
    try await server.publish(6)
    try await tape.take(6)

    let start = Start.checkpoint(tape.events[3].checkpoint)
    let resumed = Tape(try client.subscribe(name: "later", start: start, ack: .onNext))
    expect(try await resumed.take(2).map { $0.commit?.record?["index"] }, [4, 5])
    try await client.close()
  }

  func testCancellingALoopUnsubscribes() async throws {
    let relay = try await start(.nostr)
    let client = try NostrClient.connect(relays: [relay.url], options: options())
    let tape = Tape(try client.subscribe(notes))
    try await tape.caughtUp()
    expect(try await (relay.ask("filters") as [NostrFilter]).isEmpty, false)
    tape.loop.cancel()
    try await tape.loop.value
    try await eventually { try await (relay.ask("filters") as [NostrFilter]).isEmpty }
    try await client.close()
  }

  func testAHandlerThatIsCancelledLosesNothing() async throws {
    for byTask in [true, false] {
      let client = try InstantRelay().connect(options())
      let subscription = try client.subscribe(notes, name: "notes")
      let calls = Shared(0)
      let running = Task {
        try await subscription.run(onError: { _, _ in .skip }) { _ in
          if calls.next() == 4 { try await Task.sleep(for: .seconds(3600)) }
        }
      }
      try await eventually { calls.value == 4 }
      if byTask { running.cancel() } else { try await subscription.close(drainMs: 10) }
      try await running.value

      let rest = Tape(try client.subscribe(notes, name: "notes", ack: .onNext))
      expect(try await rest.take(27).map(\.content), contents(3..<30))
      try await client.close()
    }
  }

  func testCancellingACallThrowsCancellationError() async throws {
    let client = try NostrClient.connect(relays: [try await start(.door).url], options: options())
    try await client.connected()
    let subscription = try client.subscribe(notes)
    let calls: [@Sendable () async throws -> Void] = [
      { _ = try await client.query(notes, timeoutMs: 3_600_000) },
      { try await subscription.caughtUp() },
      { try await client.sync(timeout: .seconds(3600)) },
    ]
    for call in calls {
      let task = Task(operation: call)
      try await Task.sleep(for: .milliseconds(20))
      task.cancel()
      await expectCancelled(task)
    }
    try await client.close()
  }

  func testClosingTheClientCancelsItsSigner() async throws {
    let (entered, left) = (Shared(false), Shared(false))
    let signer = ClosureSigner { _ in
      entered.value = true
      defer { left.value = true }
      try await Task.sleep(for: .seconds(3600))
      throw Trouble("nobody came")
    }
    let client = try InstantRelay().connect(options(), signer: signer)
    let publishing = Task { try await client.publish(NostrEventTemplate(kind: 1)) }
    try await eventually { entered.value }
    publishing.cancel()
    await expectCancelled(publishing)
    try await client.close()
    try await eventually { left.value }
    try await reported(.closed)
  }

  func testAStreamHasOneConsumer() async throws {
    let client = try InstantRelay().connect(options())
    let subscription = try client.subscribe(notes)
    let tape = Tape(subscription)
    try await tape.caughtUp()
    try await expectError(.invalidState) { try await subscription.run { _ in } }
    try await expectError(.invalidState) { try await Tape(subscription).loop.value }
    try subscription.update(notes)
    try await client.close()
    try await tape.loop.value
    try await expectError(.invalidState) { try await subscription.run { _ in } }
    try await expectError(.invalidState) { try await Tape(subscription).loop.value }
  }
}
