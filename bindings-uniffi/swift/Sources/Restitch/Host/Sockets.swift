import Foundation
internal import RestitchNative

/// Carries out the core's socket actions on a `Transport`.
final class Sockets: NativeTransport {
  private let reference: CoreReference
  private let transport: any Transport
  private let leaveOpen: Bool
  private let open = Locked<[UInt32: any TransportSocket]>([:])

  init(_ reference: CoreReference, transport: any Transport, leaveOpen: Bool) {
    self.reference = reference
    self.transport = transport
    self.leaveOpen = leaveOpen
  }

  func dial(socket: UInt32, url: String, headers: [NativeHeader], protocols: [String]) throws {
    try failingTyped {
      guard let parsed = URL(string: url) else { throw RestitchError.invalid("url", "is no URL") }
      let target = DialTarget(url: parsed, headers: .init(headers), protocols: protocols)
      let inlet = Inlet(reference: reference, socket: socket)
      let dialled = try transport.dial(target, listener: inlet)
      open.with { $0[socket] = dialled }
    }
  }

  func send(socket: UInt32, text: String) throws { try on(socket) { try $0.send(text) } }
  func ping(socket: UInt32) throws { try on(socket) { try $0.ping() } }
  func pauseReads(socket: UInt32, paused: Bool) throws { try on(socket) { $0.pauseReads(paused) } }

  func hangUp(socket: UInt32) {
    guard let ended = open.with({ $0.removeValue(forKey: socket) }) else { return }
    if leaveOpen { ended.detach() } else { ended.close() }
  }

  private func on(_ socket: UInt32, _ act: (any TransportSocket) throws -> Void) throws {
    try failingTyped { try open.with { $0[socket] }.map(act) }
  }

  private func failingTyped(_ act: () throws -> Void) throws {
    do {
      try act()
    } catch {
      let code = ErrorCode.hostFailed.rawValue
      throw NativeError.Failed(
        fault: NativeFault(code: code, message: messageOf(error), field: nil, server: nil))
    }
  }
}

/// Passes one socket's news to the core, which ignores it once that socket is retired.
private struct Inlet: SocketListener {
  let reference: CoreReference
  let socket: UInt32

  func onOpen(canPause: Bool, canPing: Bool) {
    reference.core?.socketOpened(socket: socket, canPause: canPause, canPing: canPing)
  }

  func onText(_ texts: [String]) {
    var batch: [UInt8] = []
    batch.reserveCapacity(texts.reduce(0) { $0 + 4 + $1.utf8.count })
    for var text in texts {
      text.withUTF8 { bytes in
        withUnsafeBytes(of: UInt32(bytes.count).littleEndian) { batch.append(contentsOf: $0) }
        batch.append(contentsOf: bytes)
      }
    }
    reference.core?.socketFrames(socket: socket, batch: Data(batch))
  }

  /// One byte that is not UTF-8 stands for it.
  func onBinary() {
    reference.core?.socketFrames(socket: socket, batch: Data([1, 0, 0, 0, 0xFF]))
  }

  func onHeartbeat() { reference.core?.socketHeartbeat(socket: socket) }

  func onClose(_ close: CloseInfo) { onClose(close, headers: [:]) }

  func onClose(_ close: CloseInfo, headers: [String: String]) {
    reference.core?.socketClosed(
      socket: socket, code: UInt16(clamping: close.code), reason: close.reason,
      status: close.status.map { UInt16(clamping: $0) },
      headers: nativeHeaders(headers))
  }
}
