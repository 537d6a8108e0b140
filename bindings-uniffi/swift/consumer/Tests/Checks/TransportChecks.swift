import Foundation
import Restitch
import TestTransport
import XCTest

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

final class TransportChecks: Check {
  func testFiveSignalsOfOnePathChangeLeadToOneRedial() async throws {
    for transport in [TestTransport(), URLSessionTransport()] as [any Transport] {
      try await survivePathChange(over: transport) { $0.signal(.online) }
    }
  }

  func testTheForegroundNotificationReachesTheCore() async throws {
    try await survivePathChange(over: TestTransport()) { _ in
      NotificationCenter.default.post(
        name: .init("UIApplicationWillEnterForegroundNotification"), object: nil)
    }
  }

  func testURLSessionPassesOnCloseCodesAndBinaryMessages() async throws {
    let relay = try await start(.nostr)
    let closes = Shared<[CloseInfo?]>([])
    var options = options(transport: nil)
    options.credentials = { request in
      closes.with { $0.append(request.lastClose) }
      return Credentials()
    }
    let client = try NostrClient.connect(relays: [relay.url], options: options)
    try await Tape(client.subscribe(notes)).caughtUp()
    try await relay.tell("sendBinary")
    try await reported(.badFrame)
    try await relay.tell("closeWith", 1001)
    try await eventually { closes.value.count >= 2 }
    expect(closes.value[1], CloseInfo(code: 1001, reason: "asked to"))
    try await client.close()
  }

  func testURLSessionDeliversBurstsAndLongMessagesWhole() async throws {
    let relay = try await start(.nostr)
    let client = try NostrClient.connect(relays: [relay.url], options: options(transport: nil))
    let tape = Tape(try client.subscribe(notes))
    try await tape.caughtUp()
    let long = String(repeating: #"]} "[{\ "#, count: 10_000)
    try await relay.publish(200)
    try await relay.tell("publishText", long)
    expect(try await tape.take(201).map(\.content), contents(0..<200) + [long])
    expect(errors.value, [])

    try await relay.tell("sendText", #"["EVENT","cut short"#)
    try await relay.publish(1)
    expect(try await tape.take(202).last?.content, "200")
    try await reported(.badFrame)
    expect(try await relay.sockets.opened, 1)
    try await client.close()
  }

  func testURLSessionSendsTheCredentials() async throws {
    let relay = try await start(.door)
    var options = options(transport: nil)
    options.credentials = { _ in
      Credentials(headers: ["X-Token": "secret"], protocols: ["one", "two"])
    }
    let client = try NostrClient.connect(
      relays: [relay.url], limits: noHTTP, options: options)
    try await client.connected()
    let headers = try await relay.visits[0]
    expect([headers["x-token"], headers["sec-websocket-protocol"]], ["secret", "one, two"])
    try await client.close()
  }

  func testURLSessionShowsTheStatusOfARefusedUpgrade() async throws {
    let server = try await start(.jetstream, ["unavailable": true])
    let statuses = Shared<[Int?]>([])
    var options = options(transport: nil)
    options.credentials = { request in
      statuses.with { $0.append(request.lastClose?.status) }
      return Credentials()
    }
    let client = try JetstreamClient.connect(urls: [server.url], options: options)
    let tape = Tape(try client.subscribe())
    try await eventually { statuses.value.count >= 2 }
    expect(statuses.value[1], 503)
    try await client.close()
    try await tape.loop.value
  }

  func testTheAppKeepsItsSession() async throws {
    let relay = try await start(.nostr)
    try await relay.publish(1)
    let session = URLSession(configuration: .ephemeral)
    for _ in 0..<2 {
      let client = try NostrClient.connect(
        relays: [relay.url], limits: noHTTP,
        options: options(transport: URLSessionTransport(session: session)))
      expect(try await Tape(client.subscribe(notes)).take(1).map(\.content), ["0"])
      try await client.close()
    }
  }

  func testLeaveOpenDetachesFromALentSocket() async throws {
    let relay = InstantRelay()
    var options = options()
    options.leaveOpen = true
    let client = try relay.connect(options)
    try await client.connected()
    try await client.close()
    expect([relay.count(.detach), relay.count(.close)], [1, 0])
  }

  /// The watchdog would take an hour, so only the signals can bring the events.
  private func survivePathChange(over transport: any Transport, signal: (Client) -> Void)
    async throws
  {
    let relay = try await start(.nostr)
    var options = options(transport: transport)
    options.watchdog = WatchdogOptions(
      probeAfterMs: 3_600_000, probeTimeoutMs: 3_600_000, silenceMs: 3_600_000)
    let client = try NostrClient.connect(
      relays: [relay.url], limits: noHTTP, options: options)
    let tape = Tape(try client.subscribe(notes))
    try await tape.caughtUp()
    try await relay.tell("freeze")
    try await relay.publish(3)
    for _ in 0..<5 { signal(client) }

    expect(try await tape.take(3).map(\.content).sorted(), contents(0..<3))
    // Foundation on Linux has no way to drop a socket whose server does not answer the close.
    let stuck = isLinux && transport is URLSessionTransport ? 1 : 0
    try await eventually { try await relay.sockets.open == 1 + stuck }
    expect(try await relay.sockets.opened, 2)
    try await client.close()
  }
}
