import Foundation
import Restitch
import XCTest

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

/// Refusals, redirects, and what may be seen or sent on the way to a connection.
final class ConnectingChecks: Check {
  func testARefusalsRetryAfterSetsTheNextDial() async throws {
    for status in [429, 503] as [JSONValue] {
      let door = try await start(.door, ["status": status, "headers": ["Retry-After": "10"]])
      let before = Int64(Date().timeIntervalSince1970 * 1000)
      let client = try NostrClient.connect(relays: [door.url])
      let waiting = await client.status.first { $0.nextRetryAt != nil }
      XCTAssertGreaterThanOrEqual(try XCTUnwrap(waiting?.nextRetryAt), before + 10_000)
      try await client.close()
    }
  }

  func testARedirectIsFollowedAndNoCredentialsGoToAnotherOrigin() async throws {
    let lent = URLSessionTransport(session: URLSession(configuration: .ephemeral))
    for (status, transport) in [(301, nil), (307, nil), (307, lent)]
      as [(JSONValue, URLSessionTransport?)]
    {
      let target = try await start(.door)
      let location = JSONValue.string(target.url.replacingOccurrences(of: "ws:", with: "http:"))
      let door = try await start(.door, ["status": status, "headers": ["Location": location]])
      var options = options(transport: transport)
      options.credentials = { _ in Credentials(headers: ["X-Token": "secret"]) }
      let client = try NostrClient.connect(relays: [door.url], options: options)
      try await client.connected()
      try await eventually { try await door.visits.contains { $0["upgrade"] == nil } }
      try await client.close()
      expect(try await door.visits.compactMap { $0["x-token"] }, ["secret"])
      expect(try await target.visits.map { [$0["upgrade"], $0["x-token"]] }, [["websocket", nil]])
    }
  }

  func testNothingIsFetchedAroundTheAppsTransportUnlessItAsks() async throws {
    let (unasked, asked) = (try await start(.door), try await start(.door))
    var clients: [NostrClient] = []
    for (door, fetch) in [(unasked, nil), (asked, true)] as [(Stage, Bool?)] {
      let client = try NostrClient.connect(
        relays: [door.url], verify: false, limits: RelayLimits(maxFilters: 5, fetch: fetch),
        options: options(transport: InstantRelay()))
      clients.append(client)
      try await Tape(client.subscribe(notes)).caughtUp()
    }
    try await eventually { try await !asked.visits.isEmpty }
    expect(try await unasked.visits, [])
    for client in clients { try await client.close() }
  }

  func testWithoutOnErrorTheLogGetsEachCauseOnce() async throws {
    let throwing = InstantRelay()
    throwing.hook.value = { _ in throw Trouble("boom") }
    let gone = try await Stage(.door, options: [:])
    try await gone.tell("close")
    let causes: [(String, (any Transport)?, String)] = [
      (try await start(.door, ["status": 401]).url, nil, "401"),
      (try await start(.door, ["status": 404]).url, nil, "404"),
      (gone.url, nil, gone.url), (gone.url, throwing, "threw"),
    ]
    for (url, transport, words) in causes {
      var options = options(transport: transport)
      options.onError = nil
      let lines = try await standardError {
        let client = try NostrClient.connect(relays: [url], limits: noHTTP, options: options)
        _ = await client.status.first { $0.attempt >= 3 || $0.state == .failed }
        try await client.close()
      }
      let messages = lines.compactMap { $0.components(separatedBy: "restitch: ").dropFirst().first }
      XCTAssertEqual(messages.filter { $0.contains(words) }.count, 1, "\(lines)")
    }
  }

  func testNoTokenShowsInADescriptionOrADump() async throws {
    let door = try await start(.door)
    let headers = ["Authorization": "Bearer secret"]
    let credentials = Credentials(
      url: "\(door.url)/?token=secret", headers: headers, protocols: ["secret"],
      values: ["token": "secret"])
    let spy = Spy()
    var options = options(transport: spy)
    options.credentials = { _ in credentials }
    let client = try NostrClient.connect(relays: [door.url], options: options)
    try await client.connected()

    let values: [Any] = [
      credentials, [credentials], spy.inner, client,
    ]
    expect(spy.seen.value.count, 3)
    for value in values + spy.seen.value {
      var shown = "\(value) \(String(reflecting: value))"
      dump(value, to: &shown)
      XCTAssertFalse(shown.contains("secret"), "\(type(of: value))")
    }
    try await client.close()
  }

  func testReportsDoNotPileUpBehindASlowOnError() async throws {
    let (relay, gate) = (InstantRelay(), DispatchSemaphore(value: 0))
    var options = options()
    options.onError = { [errors] error in
      errors.with { $0.append(error) }
      if errors.value.count == 1 { gate.wait() }
    }
    let client = try relay.connect(options)
    try await client.connected()
    relay.latest.value?.onText(["not JSON"])
    try await reported(.badFrame)
    relay.latest.value?.onText((0..<5000).map { "not JSON \($0)" })
    gate.signal()
    try await eventually {
      relay.latest.value?.onClose(CloseInfo())
      return errors.value.contains { $0.code == .connectionLost }
    }
    XCTAssertLessThanOrEqual(errors.value.filter { $0.code == .badFrame }.count, 1001)
    try await client.close()
  }

  private func standardError(during body: () async throws -> Void) async throws -> [String] {
    let file = temporaryFile()
    try Data().write(to: file)
    let (saved, handle) = (dup(STDERR_FILENO), try FileHandle(forWritingTo: file))
    dup2(handle.fileDescriptor, STDERR_FILENO)
    defer {
      dup2(saved, STDERR_FILENO)
      close(saved)
    }
    try await body()
    return try String(contentsOf: file, encoding: .utf8).components(separatedBy: "\n")
  }
}

/// Keeps all that a transport is given and gives.
private final class Spy: Transport {
  let inner = URLSessionTransport()
  let seen = Shared<[Any]>([])

  func dial(_ target: DialTarget, listener: any SocketListener) -> any TransportSocket {
    let socket = inner.dial(target, listener: listener)
    seen.value = [target, listener, socket]
    return socket
  }
}
