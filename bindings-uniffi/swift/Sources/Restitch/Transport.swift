import Foundation

/// Supplies WebSockets. No method of it or its sockets may block, and one that throws fails that
/// connection.
public protocol Transport: Sendable {
  /// Starts to connect. The listener may be called from any thread, even before this returns.
  /// A redirect goes to `onClose` as any refusal does, and restitch follows it.
  func dial(_ target: DialTarget, listener: any SocketListener) throws -> any TransportSocket
}

public struct DialTarget: Sendable {
  public var url: URL
  public var headers: [String: String]
  public var protocols: [String]
  /// It is false where the socket should not offer permessage-deflate.
  public var deflate = true

  public init(url: URL, headers: [String: String] = [:], protocols: [String] = []) {
    self.url = url
    self.headers = headers
    self.protocols = protocols
  }
}

/// One connection of a ``Transport``.
public protocol TransportSocket: Sendable {
  func send(_ text: String) throws
  /// Called only for what a codec encodes as bytes.
  func send(_ bytes: Data) throws
  /// Called only if the socket said that it can. The pong goes to `onHeartbeat()`.
  func ping() throws
  /// Called only if the socket said that it can.
  func pauseReads(_ paused: Bool)
  /// Ends the connection without waiting for the server. It or `detach()` follows every dial.
  func close()
  /// In place of `close()` under `leaveOpen`: let go of the listener, read on, and stay open.
  func detach()
}

extension TransportSocket {
  public func send(_ bytes: Data) throws {
    throw RestitchError(.hostFailed, "the transport cannot send binary messages")
  }

  public func ping() {}
  public func pauseReads(_ paused: Bool) {}
  public func detach() {}
}

/// Hears what happens on one socket, in order. A call may lead straight to a call on the socket,
/// so hold no lock during it.
public protocol SocketListener: Sendable {
  func onOpen(canPause: Bool, canPing: Bool)
  /// Text messages. Passing all that are at hand in one call is faster.
  func onText(_ texts: [String])
  func onBinary(_ bytes: Data)
  /// For a binary message whose bytes are not at hand. It counts as unreadable.
  func onBinary()
  /// A ping or pong arrived.
  func onHeartbeat()
  /// The dial failed or the connection ended.
  func onClose(_ close: CloseInfo)
  /// The same for a refused upgrade, with the response's headers for its `Retry-After` and
  /// `Location`.
  func onClose(_ close: CloseInfo, headers: [String: String])
  /// In place of `onClose`, when the socket or TLS threw. The app gets the error as a `cause`.
  func onFailure(_ error: any Error)
}

extension SocketListener {
  public func onBinary(_ bytes: Data) { onBinary() }
  public func onClose(_ close: CloseInfo, headers: [String: String]) { onClose(close) }
  public func onFailure(_ error: any Error) { onClose(CloseInfo(reason: reasonOf(error))) }
}

public struct CloseInfo: Hashable, Codable, Sendable {
  /// 1006 when there was no close frame.
  public var code: Int
  public var reason: String
  /// The HTTP status of a refused upgrade, where the socket shows it.
  public var status: Int?

  public init(code: Int = 1006, reason: String = "", status: Int? = nil) {
    self.code = code
    self.reason = reason
    self.status = status
  }
}
