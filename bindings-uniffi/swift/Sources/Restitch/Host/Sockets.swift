import Foundation
internal import RestitchNative

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

/// Carries out the core's socket actions on a `Transport`, or on an `EventStream`.
final class Sockets: NativeTransport {
  private let reference: CoreReference
  private let transport: any Transport
  private let leaveOpen: Bool
  private let open = Locked<[UInt32: any TransportSocket]>([:])
  private let streams = Locked<[UInt32: EventStream]>([:])

  init(_ reference: CoreReference, transport: any Transport, leaveOpen: Bool) {
    self.reference = reference
    self.transport = transport
    self.leaveOpen = leaveOpen
  }

  func dial(
    socket: UInt32, url: String, headers: [NativeHeader], protocols: [String], deflate: Bool
  ) throws {
    try reference.causes.catching {
      let inlet = Inlet(reference: reference, socket: socket)
      var target = try DialTarget(url, headers, protocols)
      target.deflate = deflate
      let dialled = try transport.dial(target, listener: inlet)
      open.with { $0[socket] = dialled }
    }
  }

  func openStream(socket: UInt32, url: String, headers: [NativeHeader]) throws {
    let request = URLRequest(
      dialling: try reference.causes.catching { try DialTarget(url, headers) })
    let task = URLSessionTransport.session(beside: transport).dataTask(with: request)
    let stream = EventStream(reference, socket: socket, task: task)
    streams.with { $0[socket] = stream }
    stream.start()
  }

  func send(socket: UInt32, text: String) throws { try on(socket) { try $0.send(text) } }
  func sendBytes(socket: UInt32, bytes: Data) throws { try on(socket) { try $0.send(bytes) } }
  func ping(socket: UInt32) throws { try on(socket) { try $0.ping() } }

  func pauseReads(socket: UInt32, paused: Bool) throws {
    streams.with { $0[socket] }?.pauseReads(paused)
    try on(socket) { $0.pauseReads(paused) }
  }

  func hangUp(socket: UInt32) {
    streams.with { $0.removeValue(forKey: socket) }?.close()
    guard let ended = open.with({ $0.removeValue(forKey: socket) }) else { return }
    if leaveOpen { ended.detach() } else { ended.close() }
  }

  private func on(_ socket: UInt32, _ act: (any TransportSocket) throws -> Void) throws {
    if let open = open.with({ $0[socket] }) { try reference.causes.catching { try act(open) } }
  }
}

extension DialTarget {
  fileprivate init(_ url: String, _ headers: [NativeHeader], _ protocols: [String] = []) throws {
    guard let parsed = URL(string: url) else { throw RestitchError.invalid("url", "is no URL") }
    self.init(url: parsed, headers: .init(headers), protocols: protocols)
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

  func onBinary(_ bytes: Data) {
    // The top bit of its length marks it as binary.
    let head = withUnsafeBytes(of: (UInt32(bytes.count) | 1 << 31).littleEndian) { Data($0) }
    reference.core?.socketFrames(socket: socket, batch: head + bytes)
  }

  /// One byte of text that is not UTF-8 stands for it.
  func onBinary() {
    reference.core?.socketFrames(socket: socket, batch: Data([1, 0, 0, 0, 0xFF]))
  }

  func onHeartbeat() { reference.core?.socketHeartbeat(socket: socket) }

  func onFailure(_ error: any Error) {
    onClose(CloseInfo(reason: reference.causes.note(error, as: reasonOf(error))))
  }

  func onClose(_ close: CloseInfo) { onClose(close, headers: [:]) }

  func onClose(_ close: CloseInfo, headers: [String: String]) {
    reference.core?.socketClosed(
      socket: socket, code: UInt16(clamping: close.code), reason: close.reason,
      status: close.status.map { UInt16(clamping: $0) },
      headers: nativeHeaders(headers))
  }
}
