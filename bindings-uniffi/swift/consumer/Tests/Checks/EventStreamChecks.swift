import Foundation
import Restitch
import XCTest

final class EventStreamChecks: Check {
  private struct Seen: Decodable {
    let visits: [[String: String]]
    let sent: Int
    let open: Int
  }

  private func numbers(_ count: Int) -> [String] { contents(1..<count + 1) }

  /// The client goes around the fault proxy, whose buffers would hide a pause from the server.
  private func connect(
    _ feed: Stage, _ path: String, protocol description: JSONValue = .sse(),
    headers: [String: String]? = nil, change: (inout ConnectOptions) -> Void = { _ in }
  ) async throws -> CustomClient {
    var options = options()
    change(&options)
    let origin: String = try await feed.ask("httpUrl")
    return try CustomClient.connect(
      url: origin + path, protocol: description, headers: headers, options: options)
  }

  private func seen(by feed: Stage) async throws -> Seen { try await feed.ask("seen") }

  func testAStreamSendsItsHeadersAndResumesAfterItsEnd() async throws {
    let feed = try await start(.feed)
    let client = try await connect(feed, "/events?count={count}&each=2", headers: ["X-Name": "Zoë"])
    { $0.leaveOpen = true }
    let tape = Tape(try client.subscribe(values: ["count": 3]))
    try await tape.take(3)
    expect(tape.events.map(\.cursor), numbers(3))
    let asked = try await seen(by: feed).visits.map { [$0["x-name"], $0["last-event-id"]] }
    expect(asked, [["Zoë", nil], ["Zoë", "2"]])
    try await client.close()
    try await eventually { try await seen(by: feed).open == 0 }
  }

  func testARefusalAndAWrongContentTypeFailTheSubscriptionAnd204EndsIt() async throws {
    let feed = try await start(.feed)
    // Each close races with the end of its response.
    for _ in 0..<20 {
      for (path, words) in ["/refused": "403", "/page": "text/html"] {
        let tape = Tape(try await connect(feed, path).subscribe())
        let error = try await expectError(.refused) { try await tape.loop.value }
        XCTAssert(error.message.contains(words), error.message)
      }
      let tape = Tape(try await connect(feed, "/over").subscribe())
      try await tape.loop.value
      expect(tape.events.count, 0)
    }
  }

  func testARedirectIsFollowed() async throws {
    let client = try await connect(start(.feed), "/moved")
    expect(try await Tape(client.subscribe()).take(3), ["x", "x", "x"])
    try await client.close()
  }

  func testASlowConsumerHoldsTheServerBackAndLosesNothing() async throws {
    let feed = try await start(.feed)
    let (client, subscription) = try await stall(feed)
    let tape = Tape(subscription)
    try await eventually { tape.events.count >= 2000 }
    expect(tape.events.map(\.cursor), numbers(2000))
    // A stream that cannot pause is closed, and resumed from its cursor.
    expect(try await seen(by: feed).visits.count > 1, isLinux)
    try await client.close()
  }

  func testAPausedStreamHoldsNoOtherBackAndCanBeClosed() async throws {
    let feed = try await start(.feed)
    let (stalled, subscription) = try await stall(feed)
    let other = try await connect(feed, "/events?count=3")
    try await Tape(other.subscribe()).take(3)
    try await other.close()
    try await stalled.close()
    try await eventually { try await seen(by: feed).open == 0 }
    withExtendedLifetime(subscription) {}
  }

  /// Subscribes without reading, until the server can write no more.
  private func stall(_ feed: Stage) async throws -> (CustomClient, CustomSubscription<JSONValue>) {
    let client = try await connect(feed, "/events?count=2000&bytes=16000") {
      $0.buffer = BufferOptions(maxItems: 100)
    }
    let subscription = try client.subscribe()
    try await eventually { client.status.current.catchUp.throttled > 0 }
    try await eventually {
      let before = try await seen(by: feed).sent
      try await Task.sleep(for: .milliseconds(300))
      return try await seen(by: feed).sent == before
    }
    if isLinux {
      try await eventually { try await seen(by: feed).open == 0 }
    } else {
      expect(try await seen(by: feed).sent < 2000, true)
    }
    return (client, subscription)
  }

  func testConnectTakesEveryPresetAndAPresetIsData() async throws {
    let feed = try await start(.feed)
    for preset in [JSONValue.sse(), .durableStreams()] {
      try await connect(feed, "/events", protocol: preset).close()
    }
    for preset in [JSONValue.socketIo(), .centrifuge(), .trpc(), .graphqlWs()] {
      try await CustomClient.connect(url: feed.url, protocol: preset, options: options()).close()
    }
    expect(JSONValue.socketIo(path: "/ws")["values"], ["path": "/ws"])
    expect(
      JSONValue.graphqlWs(cursor: "/n", resumeWith: "after")["values"],
      ["cursorAt": "/n", "resumeWith": "after"])

    var asText = JSONValue.sse()
    asText["framing"] = ["text": true]
    let client = try await connect(feed, "/events?count=1", protocol: asText)
    expect(try await Tape(client.subscribe()).take(1), [#""x""#])
    try await client.close()
  }
}
