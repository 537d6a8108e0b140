import Restitch
import XCTest

final class RelayLayerChecks: Check {
  private func tagged(_ topic: String) -> NostrFilter { NostrFilter(tags: ["t": [topic]]) }

  func testEachRelayIsAskedForItsOwnRoute() async throws {
    let (one, two) = (try await start(.nostr), try await start(.nostr))
    let client = try NostrClient.connect(signer: one, options: options())
    for (name, relay) in ["1": one, "2": two] {
      for topic in ["a", "b"] {
        let note = NostrEventTemplate(kind: 1, content: topic + name, tags: [["t", topic]])
        try await client.publish(note, relays: [relay.url])
      }
    }
    let feed = try client.subscribe(notes, routes: [one.url: tagged("a"), "no relay": notes[0]])
    let tape = Tape(feed)
    try await tape.take(1)
    let routes = [one.url: tagged("a"), two.url: tagged("b")]
    try feed.update(notes, routes: routes)
    expect(try await tape.take(2).map(\.content), ["a1", "b2"])
    try await reported(.invalidArgument, mentioning: "no relay")

    let page = try await client.query(notes, routes: routes)
    let events = page.events.sorted { $0.content < $1.content }
    expect(events.map { page.seenOn[$0.id] }, [[one.url], [two.url]])
    expect(page.unreachable, [])
    try await client.close()
  }

  func testACountSaysThatARelayLacksItAndAURLIsNormalised() async throws {
    let relay = try await start(.nostr)
    let client = try NostrClient.connect(relays: [relay.url], options: options())
    let result = try await client.count(notes)
    expect(result.count, nil)
    expect(result.relays.map(\.status), [.unsupported])
    expect(try NostrClient.normalizeUrl("WSS://Relay.Example/"), "wss://relay.example")
    try await expectError(.invalidArgument) { try NostrClient.normalizeUrl("ftp://relay.example") }
    try await client.close()
  }

  func testQueuedPostsAreListedWatchedCancelledAndAwaited() async throws {
    let relay = try await start(.nostr)
    let client = try NostrClient.connect(relays: [relay.url], signer: relay, options: options())
    try await client.pause()
    for content in ["dropped", "kept"] {
      try await client.publish(NostrEventTemplate(kind: 1, content: content), outbox: true)
    }
    let waiting = try await client.outbox.list()
    expect(waiting.map(\.event.content), ["dropped", "kept"])
    expect(waiting[0].relays.map(\.status), [.queued])
    let sizes = Shared<[Int]>([])
    let watching = Task {
      for try await writes in client.outbox.watch() { sizes.with { $0.append(writes.count) } }
    }
    expect(try await client.outbox.cancel(waiting[0].id), true)
    try await eventually { sizes.value.last == 1 }
    try client.resume()
    expect(try await client.outbox.result(waiting[1].id).accepted, true)
    try await eventually { sizes.value.last == 0 }
    expect(try await client.query(notes).events.map(\.content), ["kept"])
    try await client.close()
    try await watching.value
  }

  func testACustomWriteIsListedWithItsValues() async throws {
    let plant = try await start(.plant)
    let client = try CustomClient.connect(
      url: plant.url, protocol: plantProtocol(), options: options())
    try await client.pause()
    try await client.write("line", value: 1, outbox: true, id: "w")
    expect(try await client.outbox.list().map(\.values), [["topic": "line", "value": 1]])
    try client.resume()
    expect(try await client.outbox.result("w").queued, false)
    try await client.close()
  }
}
