import Foundation
import Restitch

/// Plain WebSockets to 127.0.0.1, for messages larger than Foundation on Linux can receive.
public struct TestTransport: Transport {
  public init() {}

  public func dial(_ target: DialTarget, listener: any SocketListener) throws -> any TransportSocket
  {
    guard target.url.scheme == "ws", target.url.host == "127.0.0.1", let port = target.url.port
    else { throw URLError(.unsupportedURL) }
    let socket = TestSocket(connection: try LoopbackConnection(), listener: listener)
    Thread.detachNewThread { socket.run(target, port: UInt16(port)) }
    return socket
  }
}

/// Reads on a thread of its own, and writes on a queue.
private final class TestSocket: TransportSocket, @unchecked Sendable {
  private let connection: LoopbackConnection
  private let listener: any SocketListener
  private let writes = DispatchQueue(label: "test-transport")
  /// Guards `isPaused` and `isClosed`.
  private let gate = NSCondition()
  private var isPaused = false
  private var isClosed = false

  init(connection: LoopbackConnection, listener: any SocketListener) {
    self.connection = connection
    self.listener = listener
  }

  func send(_ text: String) { write(.text, Array(text.utf8)) }
  func send(_ bytes: Data) { write(.binary, Array(bytes)) }
  func ping() { write(.ping, []) }
  func pauseReads(_ paused: Bool) { change { isPaused = paused } }

  func close() {
    change { isClosed = true }
    connection.shutDown()
  }

  func run(_ target: DialTarget, port: UInt16) {
    var reader = FrameReader()
    guard connection.connect(port: port) else { return listener.onClose(CloseInfo()) }
    connection.write(Array(Self.upgradeRequest(target, port: port).utf8))
    var status: Int?
    while status == nil, waitUntilUnpaused(), connection.read(into: &reader.buffer) {
      status = reader.takeResponseStatus()
    }
    guard status == 101 else { return listener.onClose(CloseInfo(status: status)) }
    listener.onOpen(canPause: true, canPing: true)
    repeat {
      if let close = deliver(from: &reader) { return listener.onClose(close) }
    } while waitUntilUnpaused() && connection.read(into: &reader.buffer)
    listener.onClose(CloseInfo())
  }

  /// Passes on every whole message, and returns the close frame if there was one.
  private func deliver(from reader: inout FrameReader) -> CloseInfo? {
    var texts: [String] = []
    func flush() {
      if !texts.isEmpty { listener.onText(texts) }
      texts = []
    }
    defer { flush() }
    while let (opcode, payload) = reader.takeMessage() {
      if opcode != .text { flush() }
      switch opcode {
      case .text: texts.append(String(decoding: payload, as: UTF8.self))
      case .binary, .continuation: listener.onBinary(Data(payload))
      case .pong: listener.onHeartbeat()
      case .ping:
        write(.pong, Array(payload))
        listener.onHeartbeat()
      case .close:
        let code = payload.count < 2 ? 1005 : payload.prefix(2).reduce(0) { $0 << 8 | Int($1) }
        return CloseInfo(code: code, reason: String(decoding: payload.dropFirst(2), as: UTF8.self))
      }
    }
    return nil
  }

  private func write(_ opcode: Opcode, _ payload: [UInt8]) {
    writes.async { [connection] in connection.write(clientFrame(opcode, payload)) }
  }

  private func change(_ body: () -> Void) {
    gate.withLock(body)
    gate.signal()
  }

  /// False once the socket is closed.
  private func waitUntilUnpaused() -> Bool {
    gate.withLock {
      while isPaused && !isClosed { gate.wait() }
      return !isClosed
    }
  }

  private static func upgradeRequest(_ target: DialTarget, port: UInt16) -> String {
    let url = target.url
    let path = url.path.isEmpty ? "/" : url.path(percentEncoded: true)
    let query = url.query(percentEncoded: true).map { "?\($0)" } ?? ""
    let key = Data((0..<16).map { _ in UInt8.random(in: 0...255) }).base64EncodedString()
    var lines = [
      "GET \(path)\(query) HTTP/1.1", "Host: 127.0.0.1:\(port)", "Connection: Upgrade",
      "Upgrade: websocket", "Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: \(key)",
    ]
    lines += target.headers.map { "\($0): \($1)" }
    lines += target.protocols.map { "Sec-WebSocket-Protocol: \($0)" }
    return lines.joined(separator: "\r\n") + "\r\n\r\n"
  }
}
