import Foundation
import Restitch
import TestTransport
import XCTest

/// The feed sends each write back, and that is an event.
private let echo: JSONValue = [
  "write": ["send": ["topic": "{topic}", "say": "{value}"]],
  "event": ["topic": "topic", "data": "say"],
]

/// JSON with every bit flipped, which is not UTF-8.
private struct Flipped: Codec {
  func decode(_ message: SocketMessage) throws -> [JSONValue] {
    guard case .binary(let bytes) = message else { throw Trouble("text") }
    let frame = try JSONDecoder().decode(JSONValue.self, from: Data(bytes.map { ~$0 }))
    if frame["say"] == "unreadable" { throw Trouble("cannot read that") }
    return frame["say"] == "twice" ? [frame, frame] : [frame]
  }

  func encode(_ frame: JSONValue) throws -> SocketMessage {
    if frame["say"] == "unspeakable" { throw Trouble("cannot say that") }
    return .binary(Data(try JSONEncoder().encode(frame).map { ~$0 }))
  }
}

/// It knows only text, and tells of a binary message without its bytes.
private struct TextOnly: Transport, TransportSocket {
  func dial(_ target: DialTarget, listener: any SocketListener) -> any TransportSocket {
    listener.onOpen(canPause: false, canPing: false)
    listener.onBinary()
    return self
  }

  func send(_ text: String) {}
  func close() {}
}

final class BinaryChecks: Check {
  private func connect(codec: (any Codec)?, over transport: (any Transport)? = nil) async throws
    -> CustomClient
  {
    try CustomClient.connect(
      url: await start(.feed).url, protocol: echo, codec: codec,
      options: options(transport: transport))
  }

  private func say(_ words: [String], on client: CustomClient) async throws -> Tape<String, String>
  {
    let tape = Tape(try client.subscribe(["line"], event: String.self))
    try await client.connected()
    for word in words { try await client.write("line", value: word) }
    return tape
  }

  func testJSONInABinaryMessageIsReadLikeText() async throws {
    let client = try await connect(codec: nil)
    expect(try await say(["é"], on: client).take(1), ["é"])
    try await client.close()
  }

  func testACodecTranslatesBothWaysAndAMessageThatItCannotReadCostsAGap() async throws {
    for transport in [nil, TestTransport()] {
      let client = try await connect(codec: Flipped(), over: transport)
      let tape = try await say(["twice", "unreadable", "after"], on: client)
      expect(try await tape.take(3), ["twice", "twice", "after"])
      expect(tape.gaps.map(\.reason), [.unreadable])
      try await reported(.badFrame, mentioning: "cannot read that")
      try await client.close()
    }
  }

  func testAFrameThatACodecCannotWriteIsNotSentAndTheSocketGoesOn() async throws {
    let client = try await connect(codec: Flipped())
    try await client.connected()
    do {
      try await client.write("line", value: "unspeakable")
    } catch let error as RestitchError {
      errors.with { $0.append(error) }
    }
    try await eventually { errors.value.contains { $0.message.contains("cannot say that") } }
    expect(try await say(["after"], on: client).take(1), ["after"])
    expect(client.stats().reconnects, 0)
    try await client.close()
  }

  func testATransportThatKnowsOnlyTextSaysWhatACodecLacks() async throws {
    let client = try await connect(codec: Flipped(), over: TextOnly())
    _ = try await say([], on: client)
    try await reported(.badFrame, mentioning: "without the message's bytes")
    _ = try? await client.write("line", value: 1)
    try await reported(.hostFailed, mentioning: "cannot send binary messages")
    try await client.close()
  }

  func testCatchingUpBySnapshotNeedsADescriptionThatHasOne() async throws {
    let client = try await connect(codec: nil)
    let error = try await expectError(.invalidArgument) {
      try client.subscribe(["line"], catchUp: .snapshot)
    }
    XCTAssert(error.message.contains("snapshot"), error.message)
    try await client.close()
  }
}
