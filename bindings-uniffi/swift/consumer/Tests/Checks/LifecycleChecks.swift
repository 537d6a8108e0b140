import Chat
import Foundation
import XCTest

@testable import Restitch

/// Process death, the background, and work within a deadline.
final class LifecycleChecks: Check {
  private func connect(to relay: Stage, file: URL, grace: Duration = .milliseconds(10)) async throws
    -> NostrClient
  {
    var options = options(store: try await .file(at: file))
    options.background = .pauseAfter(grace)
    return try NostrClient.connect(relays: [relay.url], signer: relay, options: options)
  }

  private func isLocked(_ file: URL) -> Bool {
    let descriptor = open(file.path, O_RDONLY)
    defer { close(descriptor) }
    return flock(descriptor, LOCK_EX | LOCK_NB) != 0
  }

  private func post(_ name: String) {
    NotificationCenter.default.post(name: .init("UIApplication\(name)Notification"), object: nil)
  }

  private func message(_ text: String) -> NostrEventTemplate {
    NostrEventTemplate(kind: 9, content: text, tags: [["h", "lobby"]])
  }

  func testTheChatModelComesBackOfflineAfterAKillAndThenGetsEachEventOnce() async throws {
    let (relay, file) = (try await start(.nostr), temporaryFile())
    for text in ["one", "two"] { try await relay.say(text) }
    let first = try ChatProcess(relay: relay, store: file)
    try await first.screen { $0.messages.count == 2 }
    try await first.kill()

    try await relay.tell("refuse", true)
    let second = try ChatProcess(
      relay: relay, store: file, sending: await relay.signMessage("mine"))
    try await second.screen { $0.unsent == ["mine"] }
    try await second.kill()

    try await relay.say("missed")
    let third = try ChatProcess(relay: relay, store: file)
    try await third.screen { $0.messages.sorted() == ["one", "two"] && $0.unsent == ["mine"] }
    try await relay.tell("refuse", false)
    try await third.screen { $0.isCaughtUp && $0.messages.contains("mine") }
    try await relay.say("last")
    let screen = try await third.screen { Set($0.messages).count == 5 }
    expect(screen.messages.sorted(), ["last", "mine", "missed", "one", "two"])
    expect(screen.unsent, [])
    expect(try await third.close(), 0)
  }

  func testAnotherProcessCanUseTheStoreInTheBackgroundAndNothingIsLost() async throws {
    let (relay, file) = (try await start(.nostr), temporaryFile())
    let client = try await connect(to: relay, file: file)
    let screen = Latest(client.chat(in: "lobby"))
    let (results, isWatching) = (Shared<[String]>([]), Shared(true))
    let reading = Task {
      try await client.outbox.results.handle { item in results.with { $0.append(item.id) } }
    }
    Task {
      defer { isWatching.value = false }
      for try await _ in client.outbox.watch() {}
    }
    try await client.connected()
    try await client.publish(message("before"), outbox: true)
    try await screen.shows(["before"])
    expect(try await ChatProcess(relay: relay, store: file).close(), ChatProcess.storeLocked)

    post("DidEnterBackground")
    try await eventually { !isLocked(file) }
    expect(client.status.current.state, .paused)
    try await relay.say("read by the other")
    let reader = try ChatProcess(relay: relay, store: file)
    try await reader.screen { $0.messages.count == 2 }
    expect(try await reader.close(), 0)
    try await relay.tell("refuse", true)
    let shared = try await relay.signMessage("queued by the other")
    let writer = try ChatProcess(relay: relay, store: file, sending: shared)
    try await writer.screen { !$0.unsent.isEmpty }

    // The foreground comes while the other process still has the file.
    post("WillEnterForeground")
    try await relay.say("missed")
    expect(try await writer.close(), 0)
    try await relay.tell("refuse", false)
    let all = ["before", "read by the other", "queued by the other", "missed"]
    try await screen.shows(all)
    expect(try await client.publish(message("after"), outbox: true).accepted, true)
    try await screen.shows(all + ["after"])
    expect(screen.value.error, nil)
    try await eventually("the other's result") { results.value.contains(shared.id) }
    XCTAssert(isWatching.value)
    XCTAssert(isLocked(file))

    await screen.leave()
    try await Latest(client.chat(in: "lobby")).shows(all + ["after"])
    try await client.close()
    try await reading.value
  }

  func testAPublishInTheBackgroundIsStoredAndLeavesTheFileUnlocked() async throws {
    let (relay, file) = (try await start(.nostr), temporaryFile())
    let client = try await connect(to: relay, file: file)
    client.signal(.background)
    try await eventually { !isLocked(file) }
    expect(try await client.publish(message("late"), outbox: true).queued, true)
    try await eventually { !isLocked(file) }
    client.signal(.foreground)
    try await eventually { try await relay.ask("stored") == ["late"] }
    try await client.close()
  }

  func testAShortAbsenceAndStayConnectedKeepTheSocket() async throws {
    for policy in [.pauseAfter(.seconds(3600)), .stayConnected] as [BackgroundPolicy] {
      let relay = try await start(.nostr)
      var options = options()
      options.background = policy
      let client = try NostrClient.connect(relays: [relay.url], options: options)
      let screen = Latest(client.list(notes))
      try await screen.shows([])
      client.signal(.background)
      try await relay.publish(1)
      try await screen.shows(["0"])
      client.signal(.foreground)
      expect(try await relay.sockets.opened, 1)
      try await client.close()
    }
  }

  func testSyncAndCloseCatchesUpAndSendsTheOutbox() async throws {
    let (relay, file) = (try await start(.nostr), temporaryFile())
    try await relay.tell("refuse", true)
    let offline = try await connect(to: relay, file: file)
    try await offline.publish(message("queued"), outbox: true)
    let failed = try await offline.syncAndClose([offline.chat(in: "lobby")], timeout: .seconds(1))
    expect(failed, SyncResult(caughtUp: false, unsent: 1))
    expect(offline.status.current.state, .closed)

    try await relay.say("missed")
    try await relay.tell("refuse", false)
    let job = try await connect(to: relay, file: file)
    let synced = try await job.syncAndClose([job.chat(in: "lobby")], timeout: .seconds(60))
    expect(synced, SyncResult(caughtUp: true, unsent: 0))
    XCTAssertFalse(isLocked(file))
    expect(try await (relay.ask("stored") as [String]).sorted(), ["missed", "queued"])

    try await relay.tell("refuse", true)
    let screen = try ChatProcess(relay: relay, store: file)
    try await screen.screen { $0.messages.contains("missed") && $0.unsent.isEmpty }
    try await screen.close()
  }

  func testSyncWakesARestingClientAndLetsItRestAgain() async throws {
    let (relay, file) = (try await start(.nostr), temporaryFile())
    let client = try await connect(to: relay, file: file)
    let screen = Latest(client.chat(in: "lobby"))
    try await screen.shows([])
    client.signal(.background)
    try await eventually { !isLocked(file) }
    try await relay.say("news")
    let result = try await client.sync([client.chat(in: "lobby")], timeout: .seconds(60))
    expect(result, SyncResult(caughtUp: true, unsent: 0))
    expect(client.status.current.state, .paused)
    try await screen.shows(["news"])
    try await eventually { !isLocked(file) }
    try await client.close()
  }

  func testACancelledSyncInTheBackgroundRestsAtOnce() async throws {
    let (relay, file) = (try await start(.door), temporaryFile())
    let client = try await connect(to: relay, file: file, grace: .seconds(3600))
    client.signal(.background)
    let job = Task { try await client.sync([client.chat(in: "lobby")], timeout: .seconds(3600)) }
    try await eventually { client.status.current.catchUp.behind == 1 }
    job.cancel()
    await expectCancelled(job)
    XCTAssertFalse(isLocked(file))
    try await client.close()
  }

  func testTheSystemsTimeIsHeldUntilTheClientHasRested() async throws {
    let blocks = Shared<[@Sendable (Bool) -> Void]>([])
    let (hurries, returned) = (Shared(0), Shared(0))
    let time = ExtraTime(
      ask: { block in blocks.with { $0.append(block) } }, restNow: { _ = hurries.next() })
    func call(_ index: Int, hasExpired: Bool) {
      Thread.detachNewThread {
        blocks.value[index](hasExpired)
        _ = returned.next()
      }
    }
    time.begin()
    call(0, hasExpired: false)
    try await Task.sleep(for: .milliseconds(20))
    expect(returned.value, 0)
    time.rested()
    try await eventually { returned.value == 1 }
    call(0, hasExpired: true)
    try await eventually { returned.value == 2 }
    expect(hurries.value, 0)

    time.begin()
    call(1, hasExpired: false)
    call(1, hasExpired: true)
    try await eventually { hurries.value == 1 }
    time.rested()
    try await eventually { returned.value == 4 }
  }

  func testAJournalOfAThousandEventsStaysSmall() async throws {
    let (server, file) = (try await start(.jetstream), temporaryFile())
    let client = try JetstreamClient.connect(
      urls: [server.url], options: options(store: try await .file(at: file)))
    let tape = Tape(try client.subscribe(name: "posts", ack: .onNext, journal: true))
    try await tape.caughtUp()
    try await server.tell("publishMany", ["count": 6000, "textLength": 300])
    try await tape.take(6000)
    try await client.close()
    let size = try XCTUnwrap(file.resourceValues(forKeys: [.fileSizeKey]).fileSize)
    print("1,000 events of \(tape.events[0].raw.utf8.count) bytes take \(size) bytes")
    XCTAssertLessThan(size, 4_000_000)
  }

  func testAListComesBackWithItsNewestEventsAfterALoadThatExceedsItsJournal() async throws {
    let relay = try await start(.nostr)
    try await relay.publish(30)
    var options = options(store: .memory())
    options.journalKeep = 10
    for _ in 0..<2 {
      let client = try NostrClient.connect(relays: [relay.url], options: options)
      // The second joins late, and gets its history from the first.
      for _ in 0..<2 {
        try await Latest(client.list(notes, name: "notes", limit: 10)).shows(contents(20..<30))
      }
      try await client.close()
    }
  }

  func testThePackageHasAPrivacyManifest() throws {
    let url = try XCTUnwrap(
      Bundle.module.url(forResource: "PrivacyInfo", withExtension: "xcprivacy"))
    let manifest = try PropertyListDecoder().decode(JSONValue.self, from: Data(contentsOf: url))
    expect(manifest["NSPrivacyTracking"], false)
    expect(
      manifest["NSPrivacyAccessedAPITypes"]?[0]?["NSPrivacyAccessedAPITypeReasons"], ["C617.1"])
  }
}
