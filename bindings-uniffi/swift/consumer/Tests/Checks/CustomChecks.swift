import Restitch
import XCTest

final class CustomChecks: Check {
  func testCaughtUpNamesTheTopicsThatTheServerKeepsRefusingAndOtherwiseNone() async throws {
    let plant = try await start(.plant)
    try await plant.tell("forbid", "secret")
    let client = try CustomClient.connect(
      url: plant.url, protocol: plantProtocol(), options: options())
    for refused in [[], ["secret"]] {
      var topics: [String]?
      for try await case .caughtUp(let item) in try client.subscribe(["line"] + refused) {
        topics = item.topics
        break
      }
      expect(topics, refused)
    }
    try await client.close()
  }

  func testEachItemsCheckpointStartsAfterThatItem() async throws {
    let plant = try await start(.plant)
    try await plant.publish(12)
    let client = try connect(plant)
    let topics = ["line"] + (0..<20).map { "quiet \($0)" }
    let tape = Tape(try client.subscribe(topics, event: Int.self, cursor: 0))
    try await tape.take(12)
    for (index, item) in tape.events.dropLast().enumerated() {
      let resumed = try client.subscribe(
        topics, event: Int.self, start: .checkpoint(item.checkpoint))
      expect(try await Tape(resumed).take(1).first, index + 1)
      try await resumed.close()
    }
    try await client.close()
  }

  func testWritesAndReadsCarryTheAppsTypes() async throws {
    struct Setting: Codable, Equatable {
      let label: String
      let serial: Int64
    }
    struct Reply: Decodable { let value: Setting }
    let plant = try await start(.plant)
    let client = try connect(plant)
    let subscription = try client.subscribe(["other"], event: Setting.self)
    let tape = Tape(subscription)
    try subscription.update(["pump"])
    try await tape.caughtUp()
    let setting = Setting(label: #""{topic}""#, serial: .max)
    try await client.write("pump", value: setting)

    expect(try await client.read("pump").reply(as: Reply.self).value, setting)
    expect(try await tape.take(1), [setting])
    expect([tape.events[0].topic, tape.events[0].cursor], ["pump", "1"])
    try await client.close()
  }

  func testAWriteInAnOutageFailsOrWaitsInTheOutbox() async throws {
    let plant = try await start(.plant)
    let client = try connect(plant)
    try await client.connected()
    try await plant.outage(of: client) {
      try await expectError(.notConnected) { try await client.write("pump", value: "lost") }
      expect(try await client.write("pump", value: "kept", outbox: true, id: "mine").queued, true)
    }
    let (results, ids) = (try client.results(), Shared<[String]>([]))
    try await results.run { result in
      XCTAssertNil(result.error)
      ids.with { $0.append(result.id) }
      try await results.close()
    }
    expect(ids.value, ["mine"])
    expect(try await plant.ask("written"), ["kept"])
    try await client.close()
  }

  func testCredentialsAreAskedBeforeEachDial() async throws {
    let plant = try await start(.plant, ["requireLogin": true])
    let closes = Shared<[Int?]>([])
    var options = options()
    options.credentials = { request in
      closes.with { $0.append(request.lastClose?.code) }
      return Credentials(values: ["token": try await plant.ask("token")])
    }
    let hello: JSONValue = ["send": ["op": "login", "id": "{id}", "token": "{token}"]]
    let client = try CustomClient.connect(
      url: plant.url, protocol: plantProtocol(["hello": hello]), options: options)
    let tape = Tape(try client.subscribe(["line"], event: Int.self))
    try await tape.caughtUp()
    try await plant.publish(1)
    try await tape.take(1)
    try await plant.tell("closeWith", 1012)
    try await plant.publish(1)

    expect(try await tape.take(2), [0, 1])
    expect(closes.value, [nil, 1012])
    try await client.close()
  }

  func testAPageCallbackFillsAHoleAfterFailingOnce() async throws {
    let plant = try await start(.plant)
    try await plant.tell("dropLive", [3, 4, 5])
    let calls = Shared(0)
    let client = try CustomClient.connect(
      url: plant.url, protocol: plantProtocol(["subscribe": liveOnly]), timeoutMs: 60_000,
      refreshTimeoutMs: 60_000, options: options()
    ) { request in
      if calls.next() == 1 { throw Trouble("history is down") }
      return try await plant.ask("page", ["topic": request.topic, "after": request.after])
    }
    let tape = Tape(try client.subscribe(["line"], event: Int.self))
    try await tape.caughtUp()
    try await plant.publish(8)

    expect(try await tape.take(8), Array(0..<8))
    try await reported(.repairFailed, mentioning: "history is down")
    try await client.close()
  }

  func testWhatTheServerNoLongerHoldsIsAGap() async throws {
    let plant = try await start(.plant, ["retained": 2])
    let client = try connect(plant)
    let tape = Tape(try client.subscribe(["line"], event: Int.self))
    try await tape.caughtUp()
    try await plant.publish(1)
    try await tape.take(1)
    try await plant.outage(of: client) { try await plant.publish(9) }

    expect(try await tape.take(3), [0, 8, 9])
    expect(tape.gaps.map { [$0.topic, $0.from, $0.to] }, [["line", "2", "8"]])
    try await client.close()
  }

  func testTheJournalBringsBackWhatTheServerCannot() async throws {
    let plant = try await start(.plant, ["retained": 0])
    let store = try await Store.file(at: temporaryFile())
    func open(replay: Bool) throws -> (CustomClient, Tape<Int, String>) {
      let client = try connect(plant, ["subscribe": liveOnly, "catchUp": "none"], store: store)
      let log = try client.subscribe(
        ["line"], event: Int.self, name: "log", ack: .manual, journal: true, catchUp: .off)
      return (client, Tape(log, replay: replay))
    }
    let (first, tape) = try open(replay: false)
    try await tape.caughtUp()
    try await plant.publish(4)
    try await tape.take(4)
    tape.events[2].ack()
    tape.events[1].discard()
    tape.events[0].ack()
    try await first.close()

    let (second, replayed) = try open(replay: true)
    expect(try await replayed.take(3), [2, 0, 3])
    expect(replayed.events[0].source, .journal)
    try await second.close()
  }

  private func connect(_ plant: Stage, _ changes: [String: JSONValue] = [:], store: Store? = nil)
    throws -> CustomClient
  {
    try CustomClient.connect(
      url: plant.url, protocol: plantProtocol(changes), options: options(store: store))
  }
}
