import Foundation
import Restitch

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

/// A scripted server behind the fault proxy. xtask/swift/stage.ts runs both, and lists the actions.
struct Stage: Sendable {
  enum Kind: String { case nostr, jetstream, plant, door, feed }

  struct Sockets: Equatable, Decodable {
    let opened: Int
    let open: Int
  }

  private struct Request<Argument: Encodable>: Encodable {
    let stage: String?
    let action: String
    let argument: Argument
  }

  let url: String

  init(_ kind: Kind, options: JSONValue) async throws {
    let argument: JSONValue = ["kind": .string(kind.rawValue), "options": options]
    url = try await Self.post(Request(stage: nil, action: "open", argument: argument))
  }

  var sockets: Sockets { get async throws { try await ask("sockets") } }

  /// A door's requests: the headers of each, by their names in lower case.
  var visits: [[String: String]] { get async throws { try await ask("visits") } }

  func ask<Reply: Decodable>(_ action: String, _ argument: some Encodable = 0) async throws -> Reply
  {
    try await Self.post(Request(stage: url, action: action, argument: argument))
  }

  func tell(_ action: String, _ argument: some Encodable = 0) async throws {
    _ = try await ask(action, argument) as JSONValue
  }

  /// Each event carries its index: 0 for the stage's first.
  func publish(_ count: Int) async throws { try await tell("publish", count) }

  /// Keeps the client away while `meanwhile` runs.
  func outage(of client: Client, _ meanwhile: () async throws -> Void) async throws {
    try await tell("refuse", true)
    try await tell("cut")
    try await eventually { client.status.current.state != .connected }
    try await meanwhile()
    try await tell("refuse", false)
  }

  private static func post<Reply: Decodable>(_ body: some Encodable) async throws -> Reply {
    guard let url = ProcessInfo.processInfo.environment["RESTITCH_STAGE"].flatMap(URL.init(string:))
    else { throw Trouble("run these tests with ./x test swift") }
    var request = URLRequest(url: url)
    request.httpMethod = "POST"
    request.httpBody = try JSONEncoder().encode(body)
    // On Linux, cancelling this call as it ends can deadlock every session.
    let (data, response) = try await Task { [request] in
      try await URLSession.shared.data(for: request)
    }.value
    guard (response as? HTTPURLResponse)?.statusCode == 200 else {
      throw Trouble(String(decoding: data, as: UTF8.self))
    }
    return try JSONDecoder().decode(Reply.self, from: data)
  }
}

extension Stage: NostrSigner {
  func signEvent(_ template: NostrEventTemplate) async throws -> NostrEvent {
    try await ask("sign", template)
  }
}

/// The plant server's protocol, with some members replaced.
func plantProtocol(_ changes: [String: JSONValue] = [:]) -> JSONValue {
  let members: [String: JSONValue] = [
    "subscribe": [
      "send": ["op": "subscribe", "id": "{id}", "topic": "{topic}", "since": "{cursor}"],
      "head": "head", "epoch": "epoch",
    ],
    "unsubscribe": ["send": ["op": "unsubscribe", "topic": "{topic}"]],
    "ping": ["send": ["op": "ping", "id": "{id}"]],
    "read": ["send": ["op": "read", "id": "{id}", "topic": "{topic}"]],
    "write": ["send": ["op": "write", "id": "{id}", "topic": "{topic}", "value": "{value}"]],
    "replyId": "replyTo",
    "event": [
      "when": ["type": "update"], "topic": "topic", "id": "id", "cursor": "seq", "epoch": "epoch",
      "data": "value",
    ],
    "error": ["when": ["type": "error"], "message": "message", "topic": "topic"],
    "ignore": ["type": "unsubscribed"],
    "catchUp": "cursor",
    "cursor": ["type": "sequence", "earliest": 0],
  ]
  return .object(members.merging(changes) { $1 })
}

/// A subscription that asks the server for no replay.
let liveOnly: JSONValue = ["send": ["op": "subscribe", "id": "{id}", "topic": "{topic}"]]
