import Foundation
import Restitch
import XCTest

final class NostrChecks: Check {
  func testStoredEventsComeBeforeLiveOnes() async throws {
    let relay = try await start(.nostr)
    try await relay.publish(3)
    let client = try NostrClient.connect(relays: [relay.url], options: options())
    let subscription = try client.subscribe(notes)
    let tape = Tape(subscription)
    try await subscription.caughtUp()
    try await relay.publish(1)

    let events = try await tape.take(4)
    expect(events.map(\.content), ["2", "1", "0", "3"])
    expect(tape.events.map(\.source), [.initial, .initial, .initial, .live])
    expect(tape.events.map(\.id), events.map(\.id))
    XCTAssert(tape.events[0].relay.hasPrefix(relay.url))
    expect(
      try JSONDecoder().decode(NostrEvent.self, from: Data(tape.events[0].raw.utf8)), events[0])
    expect(client.status.current.servers.map(\.state), [.connected])

    try await client.close()
    try await tape.loop.value
    expect([client.stats().events, subscription.stats().events], [4, 4])
    try await expectError(.closed) { try client.subscribe(notes) }
  }

  func testTheSignerAnswersAuthAndSignsWhatIsPublished() async throws {
    let relay = try await start(.nostr, ["auth": "closed"])
    let client = try NostrClient.connect(relays: [relay.url], signer: relay, options: options())
    let tape = Tape(try client.subscribe([NostrFilter(tags: ["t": ["wanted"]])]))
    try await tape.caughtUp()
    try await client.publish(NostrEventTemplate(kind: 1, content: "other", tags: [["t", "other"]]))
    let text = "\"quotes\", \\, \u{0}, \n, / and 🧵"
    let result = try await client.publish(
      NostrEventTemplate(kind: 1, content: text, tags: [["t", "wanted"]]))

    expect(result.relays.map(\.status), [.accepted])
    expect(result.event.content, text)
    expect(try await tape.take(1), [result.event])
    try await client.close()
  }

  func testTheOutboxOutlivesItsClientInAFile() async throws {
    let (relay, file) = (try await start(.nostr), temporaryFile())
    let event = try await relay.signEvent(NostrEventTemplate(kind: 1, content: "later"))
    try await relay.tell("refuse", true)
    let store = try await Store.file(at: file)
    let first = try NostrClient.connect(relays: [relay.url], options: options(store: store))
    try await eventually { first.status.current.attempt > 0 }
    expect(try await first.publish(event, outbox: true).queued, true)
    try await expectError(.storeLocked) { try await Store.file(at: file) }
    try await first.close()
    store.close()

    try await relay.tell("refuse", false)
    let second = try NostrClient.connect(
      relays: [relay.url], options: options(store: try await .file(at: file)))
    let result = try await second.results(ack: .onNext).first { _ in true }
    expect(result?.id, event.id)
    expect(result?.result?.accepted, true)
    try await second.close()
  }

  func testQueryPagesBackwards() async throws {
    let relay = try await start(.nostr)
    try await relay.publish(25)
    let client = try NostrClient.connect(relays: [relay.url], options: options())
    var (read, before) = ([String](), QueryBound?.none)
    repeat {
      let page = try await client.query(notes, before: before, limit: 10)
      XCTAssert(page.complete && page.events.count <= 10)
      read += page.events.map(\.content)
      before = page.next.map(QueryBound.page)
    } while before != nil
    expect(read.reversed(), contents(0..<25))
    try await client.close()
  }

  func testAPageCallbackRepairsAnOutage() async throws {
    struct Page: Encodable {
      let filter: NostrFilter
      let beforeId: String?
    }
    let relay = try await start(.nostr, ["cap": 10])
    let continued = Shared(0)
    let repair = NostrRepairOptions(pageSize: 10) { request in
      if request.beforeId != nil { _ = continued.next() }
      return try await relay.ask("page", Page(filter: request.filter, beforeId: request.beforeId))
    }
    try await missEvents(on: relay, repair: repair)
    XCTAssertGreaterThan(continued.value, 0)
  }

  func testTheBuzzSourceReadsPagesOverHTTP() async throws {
    let relay = try await start(.nostr, ["cap": 10, "httpQuery": true])
    try await missEvents(on: relay, repair: NostrRepairOptions(source: .buzz, pageSize: 10))
    let reads: Int = try await relay.ask("httpReads")
    XCTAssertGreaterThan(reads, 1)
  }

  func testAFilterAndTheRelaysCanChange() async throws {
    let (first, second) = (try await start(.nostr), try await start(.nostr))
    let client = try NostrClient.connect(relays: [first.url], limits: noHTTP, options: options())
    let subscription = try client.subscribe([NostrFilter(kinds: [7])])
    let tape = Tape(subscription)
    try await tape.caughtUp()
    try subscription.update(notes)
    try subscription.setForeground()
    try client.addRelay(second.url)
    try client.removeRelay(first.url)
    try await eventually {
      try await (second.ask("filters") as [NostrFilter]).contains { $0.kinds == [1] }
    }
    try await second.publish(2)

    expect(try await tape.take(2).map(\.content).sorted(), contents(0..<2))
    try await eventually { try await first.sockets.open == 0 }
    try await client.close()
  }

  func testPauseHangsUpAndResumeCatchesUp() async throws {
    let relay = try await start(.nostr)
    let client = try NostrClient.connect(relays: [relay.url], limits: noHTTP, options: options())
    let states = Shared<[ConnectionState]>([])
    let watching = Task {
      for await status in client.status { states.with { $0.append(status.state) } }
    }
    let tape = Tape(try client.subscribe(notes))
    try await tape.caughtUp()
    try await client.pause()
    try await eventually { try await relay.sockets.open == 0 && states.value.last == .paused }
    try await relay.publish(5)
    try client.resume()

    expect(try await tape.take(5).map(\.content).sorted(), contents(0..<5))
    try await client.close()
    await watching.value
    expect(states.value.last, .closed)
  }

  func testAWrongArgumentIsNamed() async throws {
    try await expectError(.invalidArgument) { try NostrClient.connect(relays: ["no URL"]) }
    let lent = try await expectError(.invalidArgument) {
      try NostrClient.connect(
        relays: ["ws://127.0.0.1:1"], options: ConnectOptions(leaveOpen: true))
    }
    expect(lent.field, "leaveOpen")
    for number in [Double.nan, .infinity, -.infinity] {
      let jitter = try await expectError(.invalidArgument) {
        try NostrClient.connect(
          relays: ["ws://127.0.0.1:1"], options: ConnectOptions(retry: RetryOptions(jitter: number))
        )
      }
      expect(jitter.field, "retry.jitter")
    }

    let client = try InstantRelay().connect(options())
    let kinds = try await expectError(.invalidArgument) {
      try client.subscribe([NostrFilter(kinds: [-1])])
    }
    XCTAssert(kinds.field?.hasPrefix("filters[0].kinds") == true, "\(kinds)")
    try await expectError(.invalidArgument) { try await client.close(drainMs: -1) }
    try await Tape(client.subscribe(notes)).take(InstantRelay.stored.count)
    try await client.close()
  }

  /// The core refuses a name that it does not know, so this finds a misspelt one.
  func testTheCoreTakesEveryOption() async throws {
    let relay = try await start(.nostr)
    var all = options(store: .memory())
    all.retry = RetryOptions(
      initialDelayMs: 10, multiplier: 1.5, maxDelayMs: 50, jitter: 0.25, maxAttempts: 99,
      restartSpreadMs: 10, stableAfterMs: 10, seed: 1)
    all.watchdog = WatchdogOptions(probeAfterMs: 60_000, probeTimeoutMs: 60_000, silenceMs: 60_000)
    all.buffer = BufferOptions(maxItems: 1000, maxBytes: 1 << 24, pauseReads: false)
    (all.dialTimeoutMs, all.maxFrameBytes, all.maxRememberedIds) = (60_000, 1 << 20, 10_000)
    (all.commitIntervalMs, all.journal, all.journalKeep) = (100, true, 10)
    let client = try NostrClient.connect(
      relays: [relay.url], verify: true,
      resume: NostrResumeOptions(horizonSeconds: 600, backdating: .cover),
      repair: NostrRepairOptions(source: .req, pageSize: 100, timeoutMs: 60_000, reconcile: false),
      audit: .seconds(600),
      limits: RelayLimits(
        maxSubscriptions: 20, maxFilters: 5, maxFrames: 100, frameWindowMs: 1000, fetch: true),
      options: all)
    try await relay.publish(1)
    let subscription = try client.subscribe(
      notes, name: "all", start: .fresh, ack: .onNext, maxCatchUp: .seconds(3600), journal: true,
      relays: [relay.url], catchUp: .cursor, keep: .all)
    expect(try await Tape(subscription).take(1).map(\.content), ["0"])
    try await client.close()
  }

  private func missEvents(on relay: Stage, repair: NostrRepairOptions) async throws {
    let client = try NostrClient.connect(
      relays: [relay.url], signer: relay, repair: repair, options: options())
    let tape = Tape(try client.subscribe(notes))
    try await tape.caughtUp()
    try await relay.outage(of: client) { try await relay.publish(45) }
    expect(try await tape.take(45).compactMap { Int($0.content) }.sorted(), Array(0..<45))
    expect(tape.gaps.count, 0)
    try await client.close()
  }
}
