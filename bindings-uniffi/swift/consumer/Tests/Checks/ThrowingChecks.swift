import Foundation
import Restitch
import XCTest

/// Whatever the app's code throws becomes a typed error.
final class ThrowingChecks: Check {
  func testATransportThatThrowsIsReportedAndDialledAgain() async throws {
    for failing in [InstantRelay.Call.dial, .send] {
      let (relay, calls) = (InstantRelay(), Shared(0))
      relay.hook.value = {
        if $0 == failing, calls.next() == 1 { throw Trouble("cannot \(failing)") }
      }
      let client = try relay.connect(options())
      expect(try await Tape(client.subscribe(notes)).take(30).map(\.content), InstantRelay.stored)
      try await reported(.hostFailed, mentioning: "cannot \(failing)")
      expect(
        errors.value.last { $0.code == .hostFailed }?.cause as? Trouble,
        Trouble("cannot \(failing)"))
      expect(relay.count(.dial), 2)
      try await client.close()
    }
  }

  func testWhatASocketThrowsIsTheCauseOfItsError() async throws {
    let relay = InstantRelay()
    let client = try relay.connect(options())
    try await client.connected()
    relay.hook.value = { if $0 == .dial { throw Trouble("the certificate has expired") } }
    relay.latest.value?.onFailure(Trouble("the certificate has expired"))
    try await eventually("the cause in \(client.status.current)") {
      client.status.current.lastError?.cause as? Trouble == Trouble("the certificate has expired")
    }
    try await client.close()

    let dead = try await start(.nostr)
    try await dead.tell("refuse", true)
    let other = try NostrClient.connect(
      relays: [dead.url], limits: noHTTP, options: options(transport: nil))
    try await eventually("a cause in \(other.status.current)") {
      other.status.current.lastError?.cause is URLError
    }
    try await other.close()
  }

  func testASignerThatThrowsFailsThePublish() async throws {
    let client = try InstantRelay().connect(
      options(), signer: ClosureSigner { _ in throw Trouble("declined") })
    let error = try await expectError(.authFailed) {
      try await client.publish(NostrEventTemplate(kind: 1))
    }
    XCTAssert(error.message.contains("declined"), error.message)
    expect(error.cause as? Trouble, Trouble("declined"))
    try await client.close()
  }

  func testCredentialsThatThrowAreRetriedUntilTheyRefuse() async throws {
    let calls = Shared(0)
    var options = options()
    options.credentials = { _ in
      throw calls.next() < 3 ? Trouble("no token yet") : RestitchError(.refused, "signed out")
    }
    let client = try InstantRelay().connect(options)
    let error = try await expectError(.refused) { try await client.connected() }
    XCTAssert(error.message.contains("signed out"), error.message)
    try await reported(.credentialsFailed, mentioning: "no token yet")
    expect(errors.value.first?.cause as? Trouble, Trouble("no token yet"))
    expect(calls.value, 3)
    try await eventually { client.status.current.state == .failed }
    try await client.close()
  }

  func testAStoreThatThrowsIsAStoreError() async throws {
    for failing in [DictionaryStore.Call.lock, .load, .commit] {
      let store = DictionaryStore()
      store.failing.value = failing
      let client = try InstantRelay().connect(options(store: .custom(store)))
      let error = try await expectError(.storeFailed) {
        let subscription = try client.subscribe(notes, name: "notes")
        try await subscription.run { if case .caughtUp = $0 { try await subscription.close() } }
      }
      XCTAssert(error.message.contains("the disk is full"), error.message)
      expect(error.cause as? Trouble, Trouble("the disk is full"))
    }
  }

  func testAHandlerThatThrowsGetsWhatOnErrorChooses() async throws {
    for choice in [nil, ErrorChoice.replay, .retry, .skip] {
      let client = try InstantRelay().connect(options())
      let (subscription, handled) = (try client.subscribe(notes), Shared<[String]>([]))
      let onError = choice.map { choice in { @Sendable (_: any Error, _: NostrItem) in choice } }
      try await subscription.run(onError: onError) { item in
        guard case .event(let note) = item else { return try await subscription.close() }
        let content = try note.event.content
        if content == "5" && item.attempt == 1 { throw Trouble("busy") }
        handled.with { $0.append(content) }
      }
      expect(handled.value, InstantRelay.stored.filter { choice != .skip || $0 != "5" })
      try await client.close()
    }
    try await reported(.handlerFailed, mentioning: "busy")
  }

  // swift-format-ignore: OnlyOneTrailingClosureArgument
  func testRunThrowsWithTheCauseWhenItGivesUp() async throws {
    let client = try InstantRelay().connect(options())
    let trouble = Trouble("broken")
    let ways: [(NostrSubscription) async throws -> Void] = [
      { try await $0.run(maxAttempts: 2) { _ in throw trouble } },
      { try await $0.run(onError: { _, _ in .stop }) { _ in throw trouble } },
      { try await $0.run(onError: { _, _ in throw trouble }) { _ in throw Trouble("first") } },
      { try await $0.run(concurrency: 2, maxAttempts: 1, key: { _ in throw trouble }) { _ in } },
    ]
    for way in ways {
      let error = try await expectError(.handlerFailed) { try await way(client.subscribe(notes)) }
      expect(error.cause as? Trouble, trouble)
    }
    try await client.close()
  }
}
