import Foundation
import Restitch
import TestTransport
import XCTest

/// A subscription's status, and the log.
final class DiagnosisChecks: Check {
  private let entries = Shared<[LogEntry]>([])

  private func logging(_ options: ConnectOptions) -> ConnectOptions {
    var options = options
    options.log = { [entries] entry in entries.with { $0.append(entry) } }
    return options
  }

  func testADeadASilentAndARefusingRelayAndAnOpenPromptAreToldApart() async throws {
    let (dead, silent) = (try await start(.nostr), try await start(.door))
    let (refusing, asking) = (try await start(.nostr), try await start(.nostr, ["auth": "closed"]))
    try await dead.tell("refuse", true)
    try await refusing.tell("refuseRequests", "blocked: not a member")
    let hasAgreed = Shared(false)
    let prompt = ClosureSigner { template in
      try await eventually { hasAgreed.value }
      return try await asking.signEvent(template)
    }
    let client = try NostrClient.connect(
      relays: [dead, silent, refusing, asking].map(\.url), signer: prompt, options: options())
    let subscription = try client.subscribe(notes)
    let tape = Tape(subscription)
    func summary() throws -> [String] {
      try [dead, silent, refusing, asking].map { relay in
        let url = try NostrClient.normalizeUrl(relay.url)
        let server = subscription.status.current.servers.first { $0.url == url }
        // A dead relay waits in turn for a dial and for the time to retry.
        let waitingFor = relay.url == dead.url ? nil : server?.waitingFor
        return [server?.phase.rawValue, waitingFor?.rawValue, server?.lastError?.code.rawValue]
          .compactMap { $0 }.joined(separator: " ")
      }
    }
    let expected = [
      "connecting connection-lost", "subscribing answer", "failed refused", "subscribing auth",
    ]
    try await eventually("\(expected) in \((try? summary()) ?? [])") { try summary() == expected }

    hasAgreed.value = true
    expect(await subscription.status.first { $0.phase == .live }?.waitingFor, nil)
    try await client.close()
    try await tape.loop.value
    expect(subscription.status.current.phase, .closed)
  }

  func testALoopOverTheStatusEndsWithTheCloseAndKeepsAFailure() async throws {
    for refuses in [false, true] {
      let relay = try await start(.nostr)
      if refuses { try await relay.tell("refuseRequests", "blocked: no") }
      let client = try NostrClient.connect(relays: [relay.url], options: options())
      let subscription = try client.subscribe(notes)
      let watching = Task { await subscription.status.reduce([]) { $0 + [$1.phase] } }
      try? await subscription.run {
        if case .caughtUp = $0, !refuses { try await subscription.close() }
      }
      let last: SubscriptionPhase = refuses ? .failed : .closed
      expect(await watching.value.last, last)
      expect(subscription.status.current.phase, last)
      expect(subscription.status.current.lastError?.code, refuses ? .refused : nil)
      try await client.close()
    }
  }

  func testTheLogTellsOfDialsRequestsAndCommits() async throws {
    let relay = try await start(.nostr)
    try await relay.publish(2)
    let began = Date()
    let client = try NostrClient.connect(relays: [relay.url], options: logging(options()))
    try await Tape(client.subscribe(notes, name: "notes", ack: .onNext)).caughtUp()
    try await relay.outage(of: client) {}
    try await client.close()
    let kinds: Set<LogEntry.Kind> = [.dial, .open, .request, .close, .commit]
    try await eventually("\(entries.value)") { kinds.isSubset(of: entries.value.map(\.type)) }
    let request = try XCTUnwrap(entries.value.first { $0.type == .request })
    expect(request.request, "REQ")
    expect(request.server, try NostrClient.normalizeUrl(relay.url))
    XCTAssert(request.description.hasPrefix("request ws://127.0.0.1"), request.description)
    XCTAssert((began - 1...Date() + 1).contains(request.at))
  }

  func testATokenIsInNoEntryStatusOrError() async throws {
    struct Telltale: Transport {
      func dial(_ target: DialTarget, listener: any SocketListener) throws -> any TransportSocket {
        throw Trouble("cannot reach \(target.url) with \(target.headers)")
      }
    }
    let (dead, refusing) = (try await start(.nostr), try await start(.door, ["status": 503]))
    try await dead.tell("refuse", true)
    var shown = ""
    for transport in [TestTransport(), URLSessionTransport(), Telltale()] as [any Transport] {
      for relay in [dead, refusing] {
        var options = logging(options(transport: transport))
        options.credentials = { _ in
          Credentials(
            url: "\(relay.url)/?key=SECRET-of-a-dial",
            headers: ["Authorization": "Bearer SECRET-of-a-header"])
        }
        let client = try NostrClient.connect(
          relays: ["\(relay.url)/?token=SECRET-of-a-url"], limits: noHTTP, options: options)
        let subscription = try client.subscribe(notes)
        try await eventually { client.status.current.attempt >= 2 }
        let error = try XCTUnwrap(subscription.status.current.lastError)
        dump((client.status.current, subscription.status.current), to: &shown)
        for cause in ([error] + errors.value).compactMap(\.cause) {
          dump((cause, (cause as? URLError)?.userInfo), to: &shown)
        }
        try await client.close()
      }
    }
    try await reported(.hostFailed, mentioning: "cannot reach")
    dump((entries.value, errors.value), to: &shown)
    XCTAssert(entries.value.contains { $0.error != nil })
    expect(shown.split(separator: "\n").filter { $0.contains("SECRET") }, [])
  }

  func testTimesHaveTheirOwnTypes() async throws {
    let relay = InstantRelay()
    let asked = Shared(0)
    var options = options()
    options.credentials = { _ in
      Credentials(expiresAt: asked.next() == 1 ? Date() + 2 : .distantFuture)
    }
    let client = try relay.connect(options)
    try await eventually { asked.value >= 2 }
    let error = try await expectError(.invalidArgument) {
      try client.subscribe(notes, maxCatchUp: .seconds(-1))
    }
    expect(error.field, "maxCatchUp")
    try await client.close()
  }
}
