import Restitch
import XCTest

final class AuthChecks: Check {
  private let url = "ws://127.0.0.1:1"
  private let signed = Shared<[Int]>([])

  private func signer(on relay: Stage) -> ClosureSigner {
    ClosureSigner { [signed] template in
      signed.with { $0.append(template.kind) }
      return try await relay.signEvent(template)
    }
  }

  private func challenge(_ client: NostrClient, from relay: InstantRelay) async throws {
    try await client.connected()
    relay.latest.value?.onText([#"["AUTH","challenge"]"#])
  }

  func testAChallengeAloneIsAnsweredOnlyUnderTheEagerPolicy() async throws {
    let signer = signer(on: try await start(.nostr))
    for policy in [nil, .onDemand, .never, .eager] as [AuthPolicy?] {
      let relay = InstantRelay()
      let client = try NostrClient.connect(
        relays: [url], verify: false, signer: signer, auth: policy,
        options: options(transport: relay))
      try await challenge(client, from: relay)
      if policy == .eager {
        try await eventually { signed.value == [22242] }
      } else {
        try await Tape(client.subscribe(notes)).caughtUp()
        expect(signed.value, [])
      }
      try await client.close()
    }
  }

  func testAFunctionChoosesThePolicyOfEachRelay() async throws {
    let (relay, url) = (InstantRelay(), url)
    let client = try NostrClient.connect(
      relays: [url], signer: signer(on: try await start(.nostr)),
      auth: { $0 == url ? .eager : .never }, options: options(transport: relay))
    try await challenge(client, from: relay)
    try await eventually { signed.value == [22242] }
    try await client.close()
  }

  func testASignerThatIsSetLaterSignsAndAnswersAuthUntilItIsRemoved() async throws {
    let relay = try await start(.nostr, ["auth": "closed"])
    try await relay.publish(1)
    let client = try NostrClient.connect(relays: [relay.url], options: options())
    try await client.connected()
    try client.setSigner(signer(on: relay))
    expect(try await Tape(client.subscribe(notes)).take(1).map(\.content), ["0"])
    expect(try await client.publish(NostrEventTemplate(kind: 1)).accepted, true)
    try client.setSigner(nil)
    expect(try? await client.publish(NostrEventTemplate(kind: 1)), nil)
    expect(signed.value, [22242, 1])
    try await client.close()
    try await expectError(.closed) { try client.setSigner(relay) }
  }
}
