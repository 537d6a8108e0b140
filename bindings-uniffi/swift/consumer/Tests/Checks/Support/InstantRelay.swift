import Foundation
import Restitch

/// A relay in memory that answers from inside `dial`, `send` and `close`.
final class InstantRelay: Transport {
  enum Call { case dial, send, close, detach }

  /// Newest first, as a relay sends them.
  static let stored = contents(0..<30)
  /// The index in 64 digits stands in for each id, so the client must not verify.
  private static let events = stored.enumerated().map { index, content in
    NostrEvent(
      id: String(format: "%064d", index), pubkey: String(repeating: "a", count: 64),
      createdAt: Int64(Date().timeIntervalSince1970) - 1 - Int64(index), kind: 1, tags: [],
      content: content, sig: String(repeating: "0", count: 128))
  }

  let calls = Shared<[Call]>([])
  let latest = Shared<(any SocketListener)?>(nil)
  /// Runs first in every call, on the caller's thread.
  let hook = Shared<@Sendable (Call) throws -> Void>({ _ in })

  func count(_ call: Call) -> Int { calls.value.filter { $0 == call }.count }

  func connect(_ options: ConnectOptions, signer: (any NostrSigner)? = nil) throws -> NostrClient {
    var options = options
    options.transport = self
    return try NostrClient.connect(
      relays: ["ws://127.0.0.1:1"], verify: false, signer: signer,
      limits: RelayLimits(maxSubscriptions: 1000, fetch: false), options: options)
  }

  func dial(_ target: DialTarget, listener: any SocketListener) throws -> any TransportSocket {
    try enter(.dial)
    latest.value = listener
    listener.onOpen(canPause: false, canPing: false)
    return Socket(relay: self, listener: listener)
  }

  private func enter(_ call: Call) throws {
    calls.with { $0.append(call) }
    try hook.value(call)
  }

  private struct Socket: TransportSocket {
    let relay: InstantRelay
    let listener: any SocketListener

    func send(_ text: String) throws {
      try relay.enter(.send)
      let frame = try JSONDecoder().decode(JSONValue.self, from: Data(text.utf8))
      guard frame[0] == "REQ", let id = frame[1]?.stringValue else { return }
      let filter = try JSONDecoder().decode(NostrFilter.self, from: JSONEncoder().encode(frame[2]))
      let matches = InstantRelay.events.filter {
        $0.createdAt >= filter.since ?? 0 && $0.createdAt <= filter.until ?? .max
          && filter.ids?.contains($0.id) != false
      }
      for event in matches.prefix(filter.limit ?? .max) {
        let json = String(decoding: try JSONEncoder().encode(event), as: UTF8.self)
        listener.onText([#"["EVENT","\#(id)",\#(json)]"#])
      }
      listener.onText([#"["EOSE","\#(id)"]"#])
    }

    func close() {
      try? relay.enter(.close)
      listener.onClose(CloseInfo(code: 1000))
    }

    func detach() { try? relay.enter(.detach) }
  }
}

struct ClosureSigner: NostrSigner {
  let sign: @Sendable (NostrEventTemplate) async throws -> NostrEvent

  func signEvent(_ template: NostrEventTemplate) async throws -> NostrEvent {
    try await sign(template)
  }
}
