import Foundation
import Restitch
import XCTest

/// Lists and loops that use one name, at once or in turn.
final class NameChecks: Check {
  private func connect(events: Int) async throws -> (Stage, NostrClient) {
    let relay = try await start(.nostr)
    try await relay.publish(events)
    return (relay, try NostrClient.connect(relays: [relay.url], signer: relay, options: options()))
  }

  /// Notes each event's content, and each gap's reason.
  private func work(_ items: Items<NostrItem>) -> (
    seen: Shared<[String]>, task: Task<Void, any Error>
  ) {
    let seen = Shared<[String]>([])
    let task = Task {
      for try await item in items {
        item.ack()
        if case .gap(let gap) = item { seen.with { $0.append(gap.reason.rawValue) } }
        guard case .event(let note) = item else { continue }
        let content = try note.event.content
        seen.with { $0.append(content) }
      }
    }
    return (seen, task)
  }

  func testAListHasWhatAWorkerHasReadUnderItsName() async throws {
    let relay = try await start(.nostr)
    let shared = options(store: .memory())
    for round in 0..<3 {
      try await relay.publish(2)
      let client = try NostrClient.connect(relays: [relay.url], options: shared)
      if round == 1 {
        let worker = work(client.items(notes, name: "notes"))
        try await eventually { worker.seen.value.count == 2 }
      } else {
        let screen = Latest(client.list(notes, name: "notes"))
        try await screen.shows(contents(0..<2 * round + 2))
        expect(screen.value.gaps.count, 0)
      }
      try await client.close()
    }
  }

  func testAListAndAWorkerShareANameInEitherOrder() async throws {
    let (relay, client) = try await connect(events: 3)
    let first = Latest(client.list(notes, name: "list first"))
    try await first.shows(contents(0..<3))
    let workers = ["list first", "worker first"].map { work(client.items(notes, name: $0)).seen }
    try await eventually { workers.allSatisfy { $0.value.count == 3 } }
    let second = Latest(client.list(notes, name: "worker first"))
    try await second.shows([])
    expect(second.value.gaps.map(\.reason), [.noCursor])
    try await relay.publish(2)
    try await first.shows(contents(0..<5))
    try await second.shows(contents(3..<5))
    try await eventually { workers.allSatisfy { $0.value.sorted() == contents(0..<5) } }
    try await client.close()
  }

  func testAReaderThatReturnsGetsWhatIsKeptAndAGapForTheRest() async throws {
    let server = try await start(.jetstream)
    let client = try JetstreamClient.connect(urls: [server.url], options: options())
    let (count, isLive) = (Shared(0), Shared(false))
    let staying = Task {
      for try await item in client.items(name: "posts") {
        item.ack()
        if case .event = item { _ = count.next() } else { isLive.value = true }
      }
    }
    try await eventually { isLive.value }
    let returning = client.items(name: "posts")
    for (more, kept, gaps) in [(2, 2, 0), (48, 48, 0), (1200, 1000, 1), (1, 1, 0)] {
      let total = count.value + more
      try await server.publish(more)
      try await eventually { count.value == total }
      var seen = (events: 0, gaps: 0)
      for try await item in returning {
        item.ack()
        if case .caughtUp = item { break }
        if case .event = item { seen.events += 1 } else { seen.gaps += 1 }
      }
      expect([seen.events, seen.gaps], [kept, gaps])
    }
    try await client.close()
    try await staying.value
  }

  func testAListTakesItsNameOverAndShowsOnlyItsOwnEvents() async throws {
    let (_, client) = try await connect(events: 0)
    try await client.connected()
    for kind in [1, 7] {
      try await client.publish(NostrEventTemplate(kind: kind, content: "\(kind)"))
    }
    var earlier: Latest?
    for kind in [1, 7, 1] {
      let lists = client.list([NostrFilter(kinds: [kind])], name: "current")
      let screen = Latest(lists)
      await earlier?.leave()
      try await screen.shows(["\(kind)"])
      earlier = screen
    }
    await earlier?.leave()
    try await client.forget("current")
    try await client.close()
  }

  func testAListThatIsReadAgainNeverShowsLessAndANamedOneKeepsItsRequest() async throws {
    let relay = try await start(.nostr)
    try await relay.publish(30)
    for name in [nil, "notes"] {
      let requests = Shared(0)
      var logging = options()
      logging.log = { if $0.type == .request { _ = requests.next() } }
      let client = try NostrClient.connect(relays: [relay.url], options: logging)
      let lists = client.list(notes, name: name)
      for await list in lists where list.isCaughtUp { break }
      let before = requests.value
      for _ in 0..<5 {
        for await list in lists {
          expect(list.events.count, 30)
          if list.isCaughtUp { break }
        }
      }
      expect(requests.value == before, name != nil)
      try await client.close()
    }
  }
}
