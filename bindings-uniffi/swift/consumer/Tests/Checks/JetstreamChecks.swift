import Restitch
import XCTest

private struct Post: Decodable {
  let index: Int
  let text: String
}

final class JetstreamChecks: Check {
  func testEveryWireGivesTypedRecords() async throws {
    for wire in [JetstreamClient.Wire.legacy, .v1, .v2] {
      let server = try await start(.jetstream, ["wire": .string(wire.rawValue)])
      let client = try JetstreamClient.connect(
        urls: [server.url], wire: wire, failoverRewindMs: 1000, retentionMs: 3_600_000,
        options: options())
      let filter = JetstreamFilter(collections: ["app.bsky.feed.*"], kinds: [.commit])
      let tape = Tape(try client.subscribe(filter, record: Post.self))
      try await tape.caughtUp()
      try await server.publish(2)
      try await server.tell("publishLarge", 200_000)

      let events = try await tape.take(3)
      expect(events.map(\.commit?.record?.index), [0, 1, 2])
      expect(events.map(\.commit?.operation), [.create, .create, .create])
      expect(events.last?.commit?.record?.text.count, 200_000)
      try await client.close()
    }
  }

  func testARecordOfAnotherShapeFailsOnlyItsOwnDecoding() async throws {
    struct Like: Decodable { let subject: String }
    let server = try await start(.jetstream)
    let client = try JetstreamClient.connect(urls: [server.url], options: options())
    let tape = Tape(try client.subscribe(record: Like.self))
    try await tape.caughtUp()
    try await server.publish(2)
    try await eventually { tape.events.count == 2 }

    let error = try await expectError(.badEvent) { try tape.events[0].event }
    XCTAssert(error.cause is DecodingError)
    XCTAssert(tape.events[1].raw.contains(#""index":1"#))
    try await client.close()
  }

  func testZstdGivesTheEventsWithTheServersDictionary() async throws {
    let server = try await start(.jetstream, ["wire": "v2"])
    try await server.tell("compress")
    let client = try JetstreamClient.connect(
      urls: [server.url], compression: Zstd(), options: options())
    let tape = Tape(try client.subscribe(record: Post.self))
    try await tape.caughtUp()
    try await server.publish(3)

    expect(try await tape.take(3).map(\.commit?.record?.index), [0, 1, 2])
    expect(try await server.ask("isCompressed"), true)
    try await client.close()
  }

  func testUpdateNarrowsTheStream() async throws {
    let server = try await start(.jetstream)
    let client = try JetstreamClient.connect(urls: [server.url], options: options())
    let subscription = try client.subscribe()
    let tape = Tape(subscription)
    try await tape.caughtUp()
    try await server.publish(1)
    try subscription.update(JetstreamFilter(dids: [try await tape.take(1)[0].did]))
    try await server.publish(6)

    expect(try await tape.take(3).map { $0.commit?.record?["index"] }, [0, 3, 6])
    try await client.close()
  }

  func testHandlersOverlapAndKeepTheOrderOfAKey() async throws {
    let server = try await start(.jetstream)
    let client = try JetstreamClient.connect(urls: [server.url], options: options())
    let subscription = try client.subscribe(record: Post.self)
    let (started, handled) = (Shared<Set<String>>([]), Shared<[String: [Int]]>([:]))
    let running = Task {
      try await subscription.run(concurrency: 3, key: { try $0.event.did }) { item in
        guard case .event(let item) = item else { return }
        let event = try item.event
        started.with { _ = $0.insert(event.did) }
        // No handler gets past this until all three authors have one running.
        try await eventually { started.value.count == 3 }
        handled.with { $0[event.did, default: []].append(event.commit?.record?.index ?? -1) }
      }
    }
    try await subscription.caughtUp()
    try await server.publish(300)
    try await eventually { handled.value.values.joined().count >= 300 }
    try await client.close()
    try await running.value

    expect(Set(handled.value.values), Set((0..<3).map { Array(stride(from: $0, to: 300, by: 3)) }))
  }
}
