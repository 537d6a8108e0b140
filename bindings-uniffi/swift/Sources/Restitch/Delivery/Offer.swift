import Foundation
internal import RestitchNative

/// One item in a batch that the core's `encode_batch` wrote. Nothing is decoded until it is used.
struct Offer: Sendable {
  enum Kind: UInt8 { case event, gap, caughtUp, result }
  enum Part: Int { case id, server, topic, cursor, checkpoint, payload, end }

  private static let sources: [Source] = [.initial, .live, .replay, .refresh, .journal]
  private static let lengthsAt = 16
  private static let headerBytes = 40

  let reader: Reader
  private let batch: [UInt8]
  private let at: Int

  static func read(_ data: Data, for reader: Reader) -> [Offer] {
    let batch = data.withUnsafeBytes { [UInt8]($0) }
    var (offers, at) = ([Offer](), 0)
    while at < batch.count {
      let offer = Offer(reader: reader, batch: batch, at: at)
      offers.append(offer)
      at = offer.start(of: Part.end.rawValue)
    }
    return offers
  }

  var token: Int64 { Int64(number(at: 0) | number(at: 4) << 32) }
  var attempt: Int { number(at: 8) }
  var kind: Kind? { Kind(rawValue: batch[at + 12]) }
  var source: Source { Self.sources[Int(batch[at + 13])] }
  var redelivered: Bool { batch[at + 14] == 1 }

  func text(_ part: Part) -> String { String(decoding: bytes(part), as: UTF8.self) }
  func data(_ part: Part) -> Data { bytes(part).withUnsafeBufferPointer { Data(buffer: $0) } }

  private func bytes(_ part: Part) -> ArraySlice<UInt8> {
    batch[start(of: part.rawValue)..<start(of: part.rawValue + 1)]
  }

  private func start(of part: Int) -> Int {
    (0..<part).reduce(at + Self.headerBytes) { $0 + number(at: Self.lengthsAt + 4 * $1) }
  }

  private func number(at offset: Int) -> Int {
    let stored = batch.withUnsafeBytes {
      $0.loadUnaligned(fromByteOffset: at + offset, as: UInt32.self)
    }
    return Int(UInt32(littleEndian: stored))
  }
}
