// The app's translation of a wire that is not JSON.

import Foundation
internal import RestitchNative

/// One WebSocket message.
public enum SocketMessage: Hashable, Sendable {
  case text(String)
  case binary(Data)
}

/// Translates between messages and a description's frames. It runs on any thread, and must not
/// block.
public protocol Codec: Sendable {
  /// The frames in a message. A throw costs that message alone, with a gap.
  func decode(_ message: SocketMessage) throws -> [JSONValue]
  /// After a throw, the frame is not sent.
  func encode(_ frame: JSONValue) throws -> SocketMessage
}

final class AppCodec: NativeCodec {
  private let codec: any Codec
  private let causes: Causes

  init(_ codec: any Codec, causes: Causes) {
    self.codec = codec
    self.causes = causes
  }

  func decode(message: NativeMessage) throws -> [String] {
    let received: SocketMessage =
      switch message {
      case .text(let text): .text(text)
      case .binary(let bytes): .binary(bytes)
      }
    return try causes.catching { try codec.decode(received).map { try toJSON($0, field: "frame") } }
  }

  func encode(frame: String) throws -> NativeMessage {
    switch try causes.catching({ try codec.encode(fromJSON(frame)) }) {
    case .text(let text): .text(text: text)
    case .binary(let bytes): .binary(bytes: bytes)
    }
  }
}
