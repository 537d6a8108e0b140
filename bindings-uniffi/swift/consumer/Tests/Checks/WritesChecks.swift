import Foundation
import Restitch
import XCTest

@testable import Manual

final class WritesChecks: Check {
  func testTheManualsPostGivesEachNoteItsOwnResult() async throws {
    let relay = try await start(.nostr, ["maxDriftSeconds": 900])
    let signer = ClosureSigner { template in
      var template = template
      if template.content != "fresh" { template.createdAt = 1 }
      return try await relay.signEvent(template)
    }
    let store = Store.memory()
    for (text, accepted) in [("fresh", true), ("stale", false), ("also stale", false)] {
      expect(try await post(text, to: relay.url, signer: signer, store: store), accepted)
    }
  }

  func testAClearedOutboxSendsNothing() async throws {
    let relay = try await start(.nostr)
    let nostr = try NostrClient.connect(relays: [relay.url], signer: relay, options: options())
    try await nostr.pause()
    let dropped = NostrEventTemplate(kind: 1, content: "dropped")
    expect(try await nostr.publish(dropped, outbox: true).queued, true)
    try await nostr.outbox.clear()
    try nostr.resume()
    try await nostr.connected()
    try await nostr.publish(NostrEventTemplate(kind: 1, content: "kept"))
    expect(try await nostr.query(notes).events.map(\.content), ["kept"])
    try await nostr.close()

    let plant = try await start(.plant)
    let custom = try CustomClient.connect(
      url: plant.url, protocol: plantProtocol(), options: options())
    try await custom.pause()
    expect(try await custom.write("line", value: 1, outbox: true).queued, true)
    try await custom.outbox.clear()
    try custom.resume()
    try await custom.connected()
    try await custom.write("line", value: 2)
    expect(try await plant.ask("written"), [2])
    try await custom.close()
  }

  func testAWriteBeyondMaxWaitingWritesIsRefused() async throws {
    var options = options()
    options.maxWaitingWrites = 1
    let plant = try await start(.plant)
    let custom = try CustomClient.connect(
      url: plant.url, protocol: plantProtocol(), options: options)
    try await custom.pause()
    expect(try await custom.write("line", value: 1, outbox: true).queued, true)
    try await expectError(.limitExceeded) { try await custom.write("line", value: 2, outbox: true) }
    try await custom.close()
  }

  func testANumberThatIsNoDateOrNoJSONIsAnInvalidArgument() async throws {
    let plant = try await start(.plant)
    let custom = try CustomClient.connect(
      url: plant.url, protocol: plantProtocol(), options: options())
    try await expectError(.invalidArgument) {
      try await custom.write("line", value: Date(timeIntervalSince1970: .nan))
    }
    try await expectError(.invalidArgument) { try custom.subscribe(cursor: .number(.nan)) }
    try await custom.close()
    let nostr = try InstantRelay().connect(options())
    try await expectError(.invalidArgument) { try nostr.subscribe([NostrFilter(since: .min)]) }
    try await expectError(.invalidArgument) { try await nostr.query(notes, before: .time(-1)) }
    try await nostr.close()
  }
}
