import RestitchTesting
import XCTest

/// The fakes. The example's tests use the Nostr one, with no native library.
final class FakeChecks: Check {
  func testANameResumesAfterWhatItAcknowledged() async throws {
    let client = FakeNostrClient()
    for text in contents(0..<3) { client.emit(.fake(content: text)) }
    var seen: [String] = []
    for _ in 0..<2 {
      for try await case .event(let note) in client.items(notes, name: "notes") {
        seen.append(try note.event.content + (note.redelivered ? " again" : ""))
        if seen.count % 2 == 0 { break }
        note.ack()
      }
    }
    expect(seen.prefix(3), ["0", "1", "1 again"])
    expect(client.openSubscriptions, 0)
  }

  func testAQueryPagesFromTheNewest() async throws {
    let client = FakeNostrClient()
    for text in contents(0..<3) { client.emit(.fake(content: text)) }
    let first = try await client.query(notes, limit: 2)
    let second = try await client.query(notes, before: first.next.map(QueryBound.page), limit: 2)
    expect([first, second].map { $0.events.map(\.content) }, [["2", "1"], ["0"]])
    expect(second.next, nil)
  }

  func testJetstreamGivesTheRecordsOfItsCollections() async throws {
    let client = FakeJetstreamClient()
    try client.emit(["text": "liked"], collection: "app.bsky.graph.follow")
    try client.emit(["text": "posted"], collection: "app.bsky.feed.post")
    client.emitCaughtUp()
    let filter = JetstreamFilter(collections: ["app.bsky.feed.*"])
    let list = await client.list(filter, record: [String: String].self).first { $0.isCaughtUp }
    expect(list?.events.map { $0.commit?.record }, [["text": "posted"]])
  }

  func testACustomWriteWaitsWhileOfflineAndAnEventThatDoesNotFitIsTold() async throws {
    let client = FakeCustomClient { $0.values["value"] }
    client.setState(.reconnecting)
    try await expectError(.notConnected) { try await client.write("line", value: 1) }
    let queued = try await client.write("line", value: 2, outbox: true)
    expect(try client.sync(timeout: .seconds(1)), SyncResult(caughtUp: false, unsent: 1))
    client.setState(.connected)
    expect(try await client.outbox.result(queued.id).reply, 2)
    expect(try await client.outbox.results.first { _ in true }?.id, queued.id)
    expect(client.calls.map(\.name), ["write"])

    try client.emit("no number", topic: "line")
    try client.emit(7, topic: "line")
    try client.emit(8, topic: "other")
    client.emitCaughtUp()
    let list = await client.list(["line"], event: Int.self).first { $0.isCaughtUp }
    expect(list?.events, [7])
    expect(list?.error?.code, .badEvent)
  }

  func testItemsCanBeMadeByHand() throws {
    let note = NostrEvent.fake(content: "hello")
    guard case .event(let event) = try NostrItem.fake(note, redelivered: true),
      case .gap(let gap) = try NostrItem.fakeGap(from: 1, to: 2),
      case .caughtUp(let caughtUp) = try NostrItem.fakeCaughtUp(unreachable: ["wss://a"])
    else { throw Trouble("an item is of another kind") }
    expect(try event.event, note)
    expect([event.id, "\(event.redelivered)"], [note.id, "true"])
    expect([gap.from, gap.to], [1, 2])
    expect(caughtUp.unreachable, ["wss://a"])
    expect(try ResultItem.fake(id: "a", result: CallResult(id: "a")).result?.id, "a")
  }
}
