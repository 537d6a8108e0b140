import Foundation
import Restitch
import XCTest

/// `items` and `list`, as screens use them.
final class ScreenChecks: Check {
  private func connect(events: Int) async throws -> (Stage, NostrClient) {
    let relay = try await start(.nostr)
    try await relay.publish(events)
    return (relay, try NostrClient.connect(relays: [relay.url], signer: relay, options: options()))
  }

  private func expectNoRequest(on relay: Stage) async throws {
    try await eventually { try await (relay.ask("filters") as [NostrFilter]).isEmpty }
  }

  func testAListCanBeReadAgainAndHoldsNothingInBetween() async throws {
    let (relay, client) = try await connect(events: 3)
    for (round, name) in [nil, "notes"].enumerated() {
      let lists = client.list(notes, name: name)
      for count in [3 + 2 * round, 4 + 2 * round] {
        let screen = Latest(lists)
        try await screen.shows(contents(0..<count))
        expect(screen.contents, contents(0..<count))
        try await eventually { screen.value.status.phase == .live }
        await screen.leave()
        try await expectNoRequest(on: relay)
        try await relay.publish(1)
      }
    }
    expect(errors.value, [])
    try await client.close()
  }

  func testWhatNobodyReadsHoldsNoRequestAndNoName() async throws {
    let relay = try await start(.nostr)
    let shared = options(store: .memory())
    let first = try NostrClient.connect(relays: [relay.url], options: shared)
    let unread = (first.items(notes, name: "notes"), first.list(notes, name: "notes"))
    try await first.connected()
    expect(try await relay.ask("filters"), [NostrFilter]())

    let second = try NostrClient.connect(relays: [relay.url], options: shared)
    try await relay.publish(1)
    try await Latest(second.list(notes, name: "notes")).shows(["0"])
    withExtendedLifetime(unread) {}
    for client in [first, second] { try await client.close() }
  }

  /// An unbounded stream reads all fifty at once, as `buffer` or `share` would.
  func testNothingIsLostInABufferWhoseReaderIsCancelled() async throws {
    let (_, client) = try await connect(events: 50)
    let items = client.items(notes, name: "notes")
    var handled: [String] = []
    for stopAt in [2, 50] {
      let (buffer, inlet) = AsyncStream<NostrItem>.makeStream()
      let buffered = Shared(0)
      let filling = Task {
        for try await item in items {
          inlet.yield(item)
          if case .event = item { _ = buffered.next() }
        }
      }
      try await eventually { buffered.value == 50 - handled.count }
      for await case .event(let note) in buffer {
        handled.append(try note.event.content)
        note.ack()
        if handled.count == stopAt { break }
      }
      filling.cancel()
      try await filling.value
    }
    expect(handled.sorted(), contents(0..<50).sorted())
    try await client.close()
  }

  func testUnnamedItemsGoOnAtTheFirstThatWasNotAcknowledged() async throws {
    let server = try await start(.jetstream)
    let client = try JetstreamClient.connect(urls: [server.url], options: options())
    let items = client.items()
    var seen: [JSONValue?] = []
    for try await item in items {
      if case .caughtUp = item { try await server.publish(4) }
      guard case .event(let post) = item else { continue }
      seen.append(try post.event.commit?.record?["index"])
      if seen.count <= 2 { post.ack() }
      if seen.count == 4 { break }
    }
    try await server.publish(1)
    for try await case .event(let post) in items {
      seen.append(try post.event.commit?.record?["index"])
      if seen.last == 4 { break }
    }
    expect(seen, [0, 1, 2, 3, 2, 3, 4])
    try await client.close()
  }

  func testTwoReadersOfOneNameEachGetEveryItem() async throws {
    let (relay, client) = try await connect(events: 0)
    let seen = [Shared<[String]>([]), Shared<[String]>([])]
    let caughtUp = Shared<Set<Int>>([])
    var readers: [Task<Void, any Error>] = []
    for index in seen.indices {
      let reader = Task {
        try await client.items(notes, name: "notes").handle { item in
          if case .caughtUp = item { caughtUp.with { _ = $0.insert(index) } }
          guard case .event(let note) = item else { return }
          let content = try note.event.content
          if index == 1 { try await Task.sleep(for: .milliseconds(2)) }
          seen[index].with { $0.append(content) }
        }
      }
      readers.append(reader)
      try await eventually { caughtUp.value.contains(index) }
    }
    try await relay.publish(50)
    try await eventually { seen.allSatisfy { $0.value.count == 50 } }
    expect(seen.map(\.value), [contents(0..<50), contents(0..<50)])
    expect(try await (relay.ask("filters") as [NostrFilter]).count, 1)
    try await client.close()
    for reader in readers { try await reader.value }
  }

  func testAnItemWaitsForTheSlowestReaderOfItsName() async throws {
    let client = try InstantRelay().connect(options())
    let items = client.items(notes, name: "notes")
    do {
      var (quick, slow) = (items.makeAsyncIterator(), items.makeAsyncIterator())
      for _ in 0..<10 { try await quick.next()?.ack() }
      for _ in 0..<4 { try await slow.next()?.ack() }
      var late = items.makeAsyncIterator()
      guard case .event(let note)? = try await late.next() else { throw Trouble("no event came") }
      expect(try note.event.content, "4")
      XCTAssert(note.redelivered)
      withExtendedLifetime((quick, slow)) {}
    }
    try await client.close()
  }

  func testASecondListOfOneNameGetsTheHistoryToo() async throws {
    let (relay, client) = try await connect(events: 5)
    let first = Latest(client.list(notes, name: "notes"))
    try await first.shows(contents(0..<5))
    let second = Latest(client.list(notes, name: "notes", limit: 3))
    try await second.shows(contents(2..<5))
    await first.leave()
    try await relay.publish(1)
    try await second.shows(contents(3..<6))
    try await client.close()
  }

  func testTwoReadersOfResultsEachGetEveryOneAndAThirdGetsNoneAgain() async throws {
    let (_, client) = try await connect(events: 0)
    for round in ["first", "second"] {
      try await client.pause()
      var readers = (0..<2).map { _ in client.outbox.results.makeAsyncIterator() }
      var ids: Set<String> = []
      for text in contents(0..<3) {
        let note = NostrEventTemplate(kind: 1, content: "\(round) \(text)")
        ids.insert(try await client.publish(note, outbox: true).event.id)
      }
      try client.resume()
      for index in readers.indices {
        var seen: Set<String> = []
        for _ in ids {
          let item = try await readers[index].next()
          expect(item?.result?.accepted, true)
          seen.insert(item?.id ?? "")
          item?.ack()
        }
        expect(seen, ids)
      }
    }
    try await client.close()
  }

  func testAnItemWhoseHandlerThrowsComesAgain() async throws {
    let client = try InstantRelay().connect(options())
    let items = client.items(notes, name: "notes")
    var seen: [String] = []
    for last in ["3", "5"] {
      try? await items.handle { item in
        guard case .event(let note) = item else { return }
        seen.append(try note.event.content)
        if seen.last == last { throw Trouble("no room") }
      }
    }
    expect(seen, ["0", "1", "2", "3", "3", "4", "5"])
    try await client.close()
  }

  func testItemsCanBeAcknowledgedLate() async throws {
    let (_, client) = try await connect(events: 5)
    let past = NostrFilter(kinds: [1], until: Int64(Date().timeIntervalSince1970) - 100)
    var counts: [Int] = []
    for _ in 0..<2 {
      var events: [EventItem<NostrEvent>] = []
      for try await item in client.items([past], name: "past") {
        if case .event(let note) = item { events.append(note) }
        guard case .caughtUp = item else { continue }
        for note in events { note.ack() }
        break
      }
      counts.append(events.count)
    }
    expect(counts, [5, 0])
    try await client.close()
  }

  func testAListEndsWithItsError() async throws {
    let (relay, client) = try await connect(events: 0)
    try await relay.tell("refuseRequests", "blocked: not a member")
    var last = NostrList()
    for await list in client.list(notes, name: "notes") { last = list }
    expect(last.error?.code, .refused)
    expect(last.status.phase, .failed)
    try await client.close()
  }

  func testAPublishOutlivesItsTaskAndItsClientWhileTheSignerRuns() async throws {
    let relay = try await start(.nostr)
    for outbox in [false, true] {
      let (isSigning, maySign, options) = (Shared(false), Shared(false), options())
      let signer = ClosureSigner { template in
        isSigning.value = true
        try await eventually { maySign.value }
        return try await relay.signEvent(template)
      }
      let screen = Task {
        let client = try NostrClient.connect(relays: [relay.url], signer: signer, options: options)
        try await client.connected()
        try await client.publish(NostrEventTemplate(kind: 1, content: "\(outbox)"), outbox: outbox)
      }
      try await eventually { isSigning.value }
      screen.cancel()
      await expectCancelled(screen)
      maySign.value = true
      try await eventually { try await (relay.ask("stored") as [String]).contains("\(outbox)") }
    }
  }

  func testAPublishThatIsRejectedAfterItsTaskHasGoneIsReported() async throws {
    let relay = try await start(.nostr, ["maxDriftSeconds": 900])
    let maySign = Shared(false)
    let signer = ClosureSigner { template in
      try await eventually { maySign.value }
      return try await relay.signEvent(template)
    }
    let client = try NostrClient.connect(relays: [relay.url], signer: signer, options: options())
    try await client.connected()
    let screen = Task { try await client.publish(NostrEventTemplate(kind: 1, createdAt: 1)) }
    screen.cancel()
    await expectCancelled(screen)
    maySign.value = true
    try await reported(.refused, mentioning: "no relay accepted")
    try await client.close()
  }
}
