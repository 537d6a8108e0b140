import Foundation
import Restitch
import RestitchNative
import TestTransport
import XCTest

/// Remembers objects without holding them.
private final class Census: Sendable {
  private struct Entry { weak var object: AnyObject? }

  private let entries = Shared<[Entry]>([])

  var total: Int { entries.value.count }
  var alive: [String] { entries.value.compactMap { $0.object.map { "\(type(of: $0))" } } }

  func add(_ object: AnyObject) { entries.with { $0.append(Entry(object: object)) } }
}

/// Enters itself and its sockets in the census. With URLSession, a socket is the task's delegate.
private final class CountedTransport: Transport {
  private let inner: any Transport
  private let census: Census

  init(_ inner: any Transport, _ census: Census) {
    self.inner = inner
    self.census = census
    census.add(self)
  }

  func dial(_ target: DialTarget, listener: any SocketListener) throws -> any TransportSocket {
    let socket = try inner.dial(target, listener: listener)
    census.add(socket as AnyObject)
    return socket
  }
}

/// What the process holds. The library counts its own clients, stores and threads.
private struct Holdings {
  let native = liveObjects()
  let descriptors = (try? FileManager.default.contentsOfDirectory(atPath: "/dev/fd").count) ?? 0
  let threads = (try? FileManager.default.contentsOfDirectory(atPath: "/proc/self/task").count) ?? 0

  /// Dispatch keeps a pool of threads, which may have grown.
  func isWithin(_ before: Holdings, spareSockets: Int) -> Bool {
    native <= before.native && descriptors <= before.descriptors + spareSockets
      && threads <= before.threads + 16
  }
}

final class LeakChecks: Check {
  func testAThousandCyclesLeaveNothing() async throws {
    try await cycle(1000, over: TestTransport(), closing: true)
  }

  func testURLSessionFreesEveryDelegate() async throws {
    // libcurl, under Foundation on Linux, keeps the last dead connection until its next dial.
    try await cycle(100, over: URLSessionTransport(), closing: true, spareSockets: isLinux ? 1 : 0)
  }

  func testAClientThatIsOnlyReleasedCloses() async throws {
    try await cycle(100, over: TestTransport(), closing: false)
  }

  func testAClientClosesThoughTheAppKeepsAnItemOfItsSharedName() async throws {
    let relay = try await start(.nostr)
    try await relay.publish(1)
    let before = liveObjects()
    var kept: NostrItem?
    var status: ObservableStatus?
    do {
      let client = try NostrClient.connect(relays: [relay.url], options: options())
      status = client.status
      let results = Task { try await client.outbox.results.handle { _ in } }
      _ = await client.list(notes).first { $0.isCaughtUp }
      kept = try await client.items(notes, name: "notes").first { _ in true }
      results.cancel()
      try await results.value
    }
    try await eventually { status?.current.state == .closed }
    XCTAssertNotNil(kept.take())
    try await eventually { liveObjects() <= before }
  }

  private func cycle(
    _ count: Int, over transport: any Transport, closing: Bool, spareSockets: Int = 0
  ) async throws {
    let relay = try await start(.nostr)
    try await relay.publish(1)
    let census = Census()
    func once() async throws {
      let client = try NostrClient.connect(
        relays: [relay.url], limits: noHTTP,
        options: options(store: .memory(), transport: CountedTransport(transport, census)))
      let subscription = try client.subscribe(notes, name: "notes", ack: .onNext)
      for object in [client, client.status, subscription] as [AnyObject] { census.add(object) }
      for try await case .event(let note) in subscription {
        expect(try note.event.content, "0")
        XCTAssertGreaterThan(liveObjects(), 0)
        break
      }
      if closing { try await client.close() }
    }
    // The first use of a session opens descriptors that it keeps, and so does the first sleep.
    try await once()
    try await Task.sleep(for: .milliseconds(2))
    let before = Holdings()
    for _ in 0..<count { try await once() }
    // One whose close was still on its way at the last dial needs another dial to go.
    if spareSockets > 0 {
      try await eventually("a dial to clear the dead connections") {
        try await once()
        return try await relay.sockets.open <= spareSockets
      }
    }

    XCTAssertGreaterThanOrEqual(census.total, 5 * count)
    try await eventually("the end of \(Set(census.alive))") { census.alive.isEmpty }
    try await eventually("\(Holdings()) to return to \(before)") {
      Holdings().isWithin(before, spareSockets: spareSockets)
    }
    try await eventually { try await relay.sockets.open <= spareSockets }
  }
}
