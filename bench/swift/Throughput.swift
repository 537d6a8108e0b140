// Reads one Jetstream backlog through restitch and through the bare transport, in turns, and decodes
// every event to the same type. Usage: Throughput <url> <first time> <events> <rounds>

import Foundation
import Restitch
import TestTransport

struct Post: Decodable {
  let index: Int
  let text: String
}

/// Checks that every event comes once and in order. One thread uses it at a time.
final class Tally: @unchecked Sendable {
  private let total: Int
  private var seen = 0

  init(total: Int) { self.total = total }

  var isComplete: Bool { seen == total }

  func add(_ event: JetstreamEvent<Post>) {
    precondition(event.commit?.record?.index == seen, "event \(seen) is missing")
    seen += 1
  }
}

final class BareReader: SocketListener {
  private let decoder = JSONDecoder()
  private let tally: Tally
  let end = AsyncThrowingStream<Void, any Error>.makeStream()

  init(_ tally: Tally) { self.tally = tally }

  func onText(_ texts: [String]) {
    do {
      for text in texts {
        tally.add(try decoder.decode(JetstreamEvent<Post>.self, from: Data(text.utf8)))
      }
      if tally.isComplete { end.continuation.finish() }
    } catch {
      end.continuation.finish(throwing: error)
    }
  }

  func onOpen(canPause: Bool, canPing: Bool) {}
  func onBinary() {}
  func onHeartbeat() {}
  func onClose(_ close: CloseInfo) {
    end.continuation.finish(throwing: URLError(.networkConnectionLost))
  }
}

struct Backlog {
  let url: String
  let startUs: Int64

  func bare(_ tally: Tally) async throws {
    guard let url = URL(string: "\(url)?cursor=\(startUs)") else { throw URLError(.badURL) }
    let reader = BareReader(tally)
    let socket = try TestTransport().dial(DialTarget(url: url), listener: reader)
    defer { socket.close() }
    for try await _ in reader.end.stream {}
  }

  func loop(_ tally: Tally) async throws {
    let (client, posts) = try subscribe()
    for try await case .event(let item) in posts {
      tally.add(try item.event)
      if tally.isComplete { break }
    }
    try await client.close()
  }

  func run(_ tally: Tally) async throws {
    let (client, posts) = try subscribe()
    try await posts.run { item in
      if case .event(let item) = item { tally.add(try item.event) }
      if tally.isComplete { try await posts.close() }
    }
    try await client.close()
  }

  func items(_ tally: Tally) async throws {
    let client = try connect()
    for try await case .event(let item) in client.items(filter, record: Post.self) {
      tally.add(try item.event)
      item.ack()
      if tally.isComplete { break }
    }
    try await client.close()
  }

  func namedItems(_ tally: Tally) async throws {
    let client = try connect()
    try await client.items(filter, record: Post.self, name: "posts").handle { item in
      if case .event(let item) = item { tally.add(try item.event) }
      if tally.isComplete { try await client.close() }
    }
  }

  /// Milliseconds on the caller's thread, with the default transport.
  func timeConnect() async throws -> Double {
    let started = ProcessInfo.processInfo.systemUptime
    let client = try JetstreamClient.connect(urls: [url])
    let seconds = ProcessInfo.processInfo.systemUptime - started
    try await client.close()
    return seconds * 1000
  }

  private var filter: JetstreamFilter { JetstreamFilter(cursor: startUs) }

  private func connect() throws -> JetstreamClient {
    try JetstreamClient.connect(urls: [url], options: ConnectOptions(transport: TestTransport()))
  }

  private func subscribe() throws -> (Client, JetstreamSubscription<Post>) {
    let client = try connect()
    return (client, try client.subscribe(filter, record: Post.self))
  }
}

struct Measurement {
  let perSecond: Double
  let cpuMicros: Double

  init(events: Int, of read: (Tally) async throws -> Void) async throws {
    let (tally, started, cpuAtStart) = (
      Tally(total: events), ProcessInfo.processInfo.systemUptime, clock()
    )
    try await read(tally)
    precondition(tally.isComplete, "the stream ended early")
    perSecond = Double(events) / (ProcessInfo.processInfo.systemUptime - started)
    // POSIX fixes the clock's unit at a microsecond.
    cpuMicros = Double(clock() - cpuAtStart) / Double(events)
  }
}

@main
enum Throughput {
  static func main() async throws {
    let numbers = CommandLine.arguments.dropFirst(2).compactMap { Int($0) }
    let backlog = Backlog(url: CommandLine.arguments[1], startUs: Int64(numbers[0]))
    let (events, rounds) = (numbers[1], numbers[2])
    let firstConnect = try await backlog.timeConnect()
    let readers = [
      ("Bare transport", backlog.bare), ("restitch, `for try await`", backlog.loop),
      ("restitch, `run`", backlog.run), ("restitch, `items`", backlog.items),
      ("restitch, named `items`", backlog.namedItems),
    ]
    var results = readers.map { _ in [Measurement]() }
    // Round 0 warms up, and each round starts with another reader.
    for round in 0...rounds {
      for turn in readers.indices.map({ ($0 + round) % readers.count }) {
        let measurement = try await Measurement(events: events, of: readers[turn].1)
        if round > 0 { results[turn].append(measurement) }
      }
    }

    print("\(events) events, median of \(rounds) rounds. Each ratio is within one round.\n")
    print("| Reader | Events a second | Of bare (range) | CPU for an event |\n|---|---|---|---|")
    for ((name, _), own) in zip(readers, results) {
      let ratios = zip(own, results[0]).map { 100 * $0.perSecond / $1.perSecond }
      let range = "\(Int(ratios.min() ?? 0)) to \(Int(ratios.max() ?? 0))"
      print(
        "| \(name) | \(median(own.map(\.perSecond))) | \(median(ratios)) % (\(range)) | \(median(own.map(\.cpuMicros))) µs |"
      )
    }
    print(
      String(format: "\nThe first `connect` took %.1f ms on its caller's thread.", firstConnect))
  }

  static func median(_ values: [Double]) -> Int { Int(values.sorted()[values.count / 2].rounded()) }
}
