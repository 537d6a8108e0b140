import Chat
import RestitchTesting
import XCTest

func message(_ text: String, room: String = "lobby") -> NostrEvent {
  .fake(content: text, kind: 9, tags: [["h", room]])
}

@MainActor
func checkThatAMessageWaitsWhileOffline() async throws {
  let client = FakeNostrClient()
  let model = ChatModel(client: client, room: "lobby")
  let screen = Task { await model.watch() }
  client.emit(message("hello"), message("elsewhere", room: "kitchen"))
  client.emitGap(from: 1, to: 2)
  client.emitCaughtUp()
  let loaded = try await model.messages.wait { $0.isCaughtUp }
  XCTAssertEqual(loaded.events.map(\.content), ["hello"])
  XCTAssertEqual(loaded.gaps.map(\.to), [2])

  client.setState(.reconnecting)
  await model.send("later")
  try await model.outbox.wait { !$0.isEmpty }
  XCTAssertEqual(model.unsent.map(\.content), ["later"])

  client.setState(.connected)
  try await model.messages.wait { $0.events.count == 2 }
  XCTAssertEqual(model.unsent, [])
  XCTAssertEqual(client.published.map(\.content), ["later"])

  screen.cancel()
  await screen.value
  XCTAssertEqual(client.openSubscriptions, 0)
}

@MainActor
func checkThatFailuresShowAndHistoryComesBack() async throws {
  let client = FakeNostrClient()
  let first = ChatModel(client: client, room: "lobby")
  let screen = Task { await first.watch() }
  client.emit(message("kept"))
  client.fail(RestitchError(.refused, "not a member"))
  let failed = try await first.messages.wait { $0.error != nil }
  XCTAssertEqual(failed.error?.code, .refused)
  XCTAssertEqual(failed.events.map(\.content), ["kept"])

  client.failNextCall(RestitchError(.authFailed, "declined"))
  await first.send("unsigned")
  XCTAssertEqual(first.problem, "auth-failed: declined")
  screen.cancel()
  await screen.value

  let second = ChatModel(client: client, room: "lobby")
  let nextScreen = Task { await second.watch() }
  client.emit(message("new"))
  let shown = try await second.messages.wait { $0.events.last?.content == "new" }
  XCTAssertEqual(shown.events.map(\.content), ["kept", "new"])
  client.close()
  await nextScreen.value
}

@MainActor
func checkThatAMessageStaysUntilTheListHasIt() async throws {
  let client = FakeNostrClient()
  let model = ChatModel(client: client, room: "lobby")
  client.fail(RestitchError(.refused, "try later"))
  let screen = Task { await model.watch() }
  try await model.messages.wait { $0.status.phase == .failed }
  client.setState(.reconnecting)
  await model.send("hello")
  try await model.outbox.wait { !$0.isEmpty }
  client.setState(.connected)
  try await model.outbox.wait { $0.isEmpty }
  XCTAssertEqual(model.unsent.map(\.content), ["hello"])

  screen.cancel()
  await screen.value
  let retry = Task { await model.watch() }
  let list = try await model.messages.wait { !$0.events.isEmpty }
  XCTAssertNil(list.error)
  XCTAssertEqual(model.unsent, [])
  client.close()
  await retry.value
}

/// Each runs a hundred times, to show that no outcome depends on the order of tasks.
final class ChatModelTests: XCTestCase {
  func testAMessageWaitsWhileOffline() async throws {
    for _ in 0..<100 { try await checkThatAMessageWaitsWhileOffline() }
  }

  func testFailuresShowAndHistoryComesBack() async throws {
    for _ in 0..<100 { try await checkThatFailuresShowAndHistoryComesBack() }
  }

  func testAMessageStaysUntilTheListHasIt() async throws {
    for _ in 0..<100 { try await checkThatAMessageStaysUntilTheListHasIt() }
  }
}
