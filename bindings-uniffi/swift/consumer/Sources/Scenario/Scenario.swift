// The consumer that testkit/scenarios/README.md describes.
// Usage: Scenario <test|urlsession> <configuration>

import Foundation
import Restitch
import TestTransport

struct Configuration: Decodable {
  enum Speaks: String, Decodable { case nostr, jetstream, custom, sse, graphqlWs }

  let `protocol`: Speaks
  let url: String
  let retry: RetryOptions
  let watchdog: WatchdogOptions
  let description: JSONValue?
  let token: String?
  let bufferItems: Int?
  let store: String?
  let holdAt: Int?
}

struct Indexed: Decodable { let index: Int }
struct Valued: Decodable { let value: Int }
struct Tick: Decodable { let n: Int }
struct TickResult: Decodable { let tick: Tick }

func say(_ line: JSONValue) throws {
  try FileHandle.standardOutput.write(contentsOf: JSONEncoder().encode(line) + [UInt8(ascii: "\n")])
}

actor Consumer {
  private let holdAt: Int?
  private let input = AsyncStream<Void>.makeStream()
  private var events = 0

  init(holdAt: Int?) { self.holdAt = holdAt }

  func consume<Event, Cursor>(
    _ subscription: ItemSubscription<Event, Cursor>, of client: Client,
    indexOf: @escaping @Sendable (Event) -> Int?
  ) async throws {
    let closing = Task {
      await readInput()
      try await client.close()
    }
    let watching = Task {
      for await status in client.status where status.catchUp.throttled > 0 {
        try say(["type": "throttled"])
      }
    }
    try await subscription.run { item in
      switch item {
      case .caughtUp: try say(["type": "caughtUp"])
      case .gap(let gap): try say(["type": "gap", "reason": .string(gap.reason.rawValue)])
      case .event(let event):
        let index = JSONValue.integer(Int64(try indexOf(event.event) ?? -1))
        try say([
          "type": "event", "index": index, "redelivered": .bool(item.redelivered),
          "topic": .string(event.topic), "cursor": .string(event.cursor),
        ])
        await self.holdIfDue()
      }
    }
    try await closing.value
    try await watching.value
  }

  private func holdIfDue() async {
    events += 1
    if events == holdAt { for await _ in input.stream { break } }
  }

  private func readInput() async {
    await withCheckedContinuation { [lines = input.continuation] ended in
      Thread.detachNewThread {
        while readLine() != nil { lines.yield() }
        ended.resume()
      }
    }
  }
}

@main
enum Scenario {
  static func main() async throws {
    let arguments = CommandLine.arguments
    let given = try JSONDecoder().decode(Configuration.self, from: Data(arguments[2].utf8))
    var options = ConnectOptions(
      retry: given.retry, watchdog: given.watchdog,
      buffer: BufferOptions(maxItems: given.bufferItems),
      transport: arguments[1] == "urlsession" ? nil : TestTransport(),
      onError: { try? FileHandle.standardError.write(contentsOf: Data("\($0)\n".utf8)) })
    if let path = given.store { options.store = try await .file(at: URL(fileURLWithPath: path)) }
    let name = given.store.map { _ in "scenario" }
    let consumer = Consumer(holdAt: given.holdAt)

    switch given.protocol {
    case .nostr:
      let client = try NostrClient.connect(relays: [given.url], options: options)
      let notes = try client.subscribe([NostrFilter(kinds: [1])], name: name)
      try await consumer.consume(notes, of: client) { Int($0.content) }
    case .jetstream:
      let client = try JetstreamClient.connect(urls: [given.url], options: options)
      let posts = try client.subscribe(record: Indexed.self, name: name)
      try await consumer.consume(posts, of: client) { $0.commit?.record?.index }
    case .custom:
      let client = try CustomClient.connect(
        url: given.url, protocol: given.description ?? .null, options: options)
      let line = try client.subscribe(["line"], event: Valued.self, name: name)
      try await consumer.consume(line, of: client) { $0.value }
    case .sse:
      let client = try CustomClient.connect(
        url: given.url, protocol: .sse(), headers: ["Authorization": "Bearer \(given.token ?? "")"],
        options: options)
      let ticks = try client.subscribe(["tick"], event: Tick.self, name: name)
      try await consumer.consume(ticks, of: client) { $0.n }
    case .graphqlWs:
      let client = try CustomClient.connect(
        url: given.url, protocol: .graphqlWs(cursor: "/tick/n", resumeWith: "after"),
        values: ["connectionParams": ["token": .string(given.token ?? "")]], options: options)
      let ticks = try client.subscribe(
        ["tick"], event: TickResult.self, name: name,
        values: ["query": "subscription($after: Int) { tick(after: $after) { n } }"])
      try await consumer.consume(ticks, of: client) { $0.tick.n }
    }
  }
}
