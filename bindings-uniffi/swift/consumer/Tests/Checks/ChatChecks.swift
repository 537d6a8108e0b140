import Chat
import Restitch
import XCTest

/// The example's model, where a fake cannot stand in for the client.
final class ChatChecks: Check {
  func testARefusedMessageIsAProblemOnlyInItsOwnRoom() async throws {
    let relay = try await start(.nostr, ["maxDriftSeconds": 900])
    let client = try NostrClient.connect(relays: [relay.url], signer: relay, options: options())
    try await client.pause()
    for (room, date) in [("lobby", Int64(1)), ("kitchen", 2)] {
      let old = NostrEventTemplate(kind: 9, tags: [["h", room]], createdAt: date)
      try await client.publish(old, outbox: true)
    }
    try client.resume()
    // The kitchen's screen has passed the lobby's result by the time that it shows its own.
    for room in ["kitchen", "lobby"] {
      let model = await ChatModel(client: client, room: room)
      let screen = Task { await model.watch() }
      try await eventually { await model.problem == "A message was not sent." }
      screen.cancel()
      await screen.value
    }
    try await client.close()
  }

  func testASendThatIsCancelledIsNoProblem() async throws {
    let relay = try await start(.nostr)
    let maySign = Shared(false)
    let signer = ClosureSigner { template in
      try await eventually { maySign.value }
      return try await relay.signEvent(template)
    }
    let client = try NostrClient.connect(relays: [relay.url], signer: signer, options: options())
    let model = await ChatModel(client: client, room: "lobby")
    let sending = Task { await model.send("slow") }
    sending.cancel()
    await sending.value
    expect(await model.problem, nil)
    maySign.value = true
    try await eventually { try await (relay.ask("stored") as [String]).contains("slow") }
    try await client.close()
  }
}
