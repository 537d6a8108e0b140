import Foundation
import Restitch
import XCTest

/// A close that waited for its own handler would outlast the test.
private let hourMs = 3_600_000

final class ClosingChecks: Check {
  private func expectResume(at content: String, from store: Store, line: UInt = #line) async throws
  {
    let client = try InstantRelay().connect(options(store: store))
    let tape = Tape(try client.subscribe(notes, name: "notes", ack: .manual))
    expect(try await tape.take(1).first?.content, content, line: line)
    try await client.close()
  }

  func testAHandlersCloseSettlesAndItsItemDoesNotRepeat() async throws {
    for (closesClient, inChildTask) in [(true, false), (false, false), (true, true), (false, true)]
    {
      let store = Store.memory()
      let client = try InstantRelay().connect(options(store: store))
      let subscription = try client.subscribe(notes, name: "notes")
      let close: @Sendable () async throws -> Void = {
        try await closesClient ? client.close(drainMs: hourMs) : subscription.close(drainMs: hourMs)
      }
      try await subscription.run { _ in
        async let inChild: Void = inChildTask ? close() : ()
        try await inChildTask ? inChild : close()
        try await Task.sleep(for: .milliseconds(50))
      }
      try await expectResume(at: "1", from: store)
    }
  }

  func testAResultHandlersCloseLetsItFinishAndItsResultDoesNotRepeat() async throws {
    let plant = try await start(.plant)
    let client = try CustomClient.connect(
      url: plant.url, protocol: plantProtocol(), options: options())
    try await client.pause()
    for id in ["first", "second"] { try await client.write("line", value: 1, outbox: true, id: id) }
    try client.resume()
    let results = try client.results()
    try await results.run { _ in
      try await results.close(drainMs: hourMs)
      try await Task.sleep(for: .milliseconds(50))
    }
    expect(try await client.results(ack: .manual).first { _ in true }?.id, "second")
    try await client.close()
  }

  func testCaughtUpFailsInItsOwnHandlerOrLoopInsteadOfWaitingForIt() async throws {
    for isHandler in [true, false] {
      let client = try InstantRelay().connect(options())
      let (subscription, refusals) = (try client.subscribe(notes), Shared(0))
      let consume: @Sendable (NostrItem) async throws -> Void = { item in
        guard case .caughtUp = item else { return }
        try await subscription.caughtUp()
        try await client.pause()
        try await expectError(.invalidState) { try await subscription.caughtUp() }
        _ = refusals.next()
        try await client.close()
      }
      if isHandler {
        try await subscription.run(consume)
      } else {
        for try await item in subscription { try await consume(item) }
      }
      expect(refusals.value, 1)
    }
  }

  func testAStoreThatIsClosedBeforeItsClientStillTakesTheLastCommit() async throws {
    let file = temporaryFile()
    let store = try await Store.file(at: file)
    let client = try InstantRelay().connect(options(store: store))
    try await client.subscribe(notes, name: "notes").run { _ in
      store.close()
      try await client.close()
    }
    try await expectResume(at: "1", from: Store.file(at: file))
    expect(errors.value, [])
  }

  func testASecondOpenOfAFileIsRefusedUntilTheFirstIsClosed() async throws {
    let file = temporaryFile()
    let store = try await Store.file(at: file)
    try await expectError(.storeLocked) { try await Store.file(at: file) }
    store.close()
    try await Store.file(at: file).close()
  }
}
