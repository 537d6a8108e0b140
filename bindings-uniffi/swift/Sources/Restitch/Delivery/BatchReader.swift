// Reads the core's batches of items. bindings-uniffi/src/batch.rs has the layout.

import Foundation
internal import RestitchNative

/// Makes offers of one subscription's batches, in order.
struct BatchReader {
  private static let headerBytes = 40
  private static let sources: [Source] = [.initial, .live, .replay, .refresh, .journal]

  private let reader: Reader
  private var steps = CheckpointSteps()

  init(_ reader: Reader) { self.reader = reader }

  mutating func read(_ batch: Data, bodies: [NativeBody]) throws -> [Offer] {
    var bodies = bodies[...]
    steps = steps.successor
    return try batch.withUnsafeBytes { (bytes: UnsafeRawBufferPointer) in
      var (offers, start) = ([Offer](), 0)
      while start < bytes.count {
        let rest = UnsafeRawBufferPointer(rebasing: bytes[start...])
        let (offer, size) = try readItem(rest, bodies: &bodies)
        offers.append(offer)
        start += size
      }
      return offers
    }
  }

  private mutating func readItem(
    _ bytes: UnsafeRawBufferPointer, bodies: inout ArraySlice<NativeBody>
  ) throws -> (Offer, size: Int) {
    func number(at offset: Int) -> UInt32 {
      UInt32(littleEndian: bytes.loadUnaligned(fromByteOffset: offset, as: UInt32.self))
    }
    let id = number(at: 16)
    let server = id + number(at: 20)
    let topic = server + number(at: 24)
    let cursor = topic + number(at: 28)
    let step = cursor + number(at: 32)
    let json = step + number(at: 36)

    let parts = UnsafeRawBufferPointer(rebasing: bytes[Self.headerBytes...].prefix(Int(json)))
    if bytes[15] == 1 { steps = CheckpointSteps() }
    let checkpoint = steps.add(UnsafeRawBufferPointer(rebasing: parts[Int(cursor)..<Int(step)]))
    let body: Offer.Body =
      if bytes[12] == 0 {
        .event(
          EventBytes(
            Data(buffer: parts.assumingMemoryBound(to: UInt8.self)),
            ends: (id, server, topic, cursor), jsonStart: step))
      } else {
        try Offer.Body(bodies.popFirst(), causes: reader.causes)
      }
    let offer = Offer(
      body, token: Int64(littleEndian: bytes.loadUnaligned(as: Int64.self)), settler: reader,
      source: Self.sources[Int(bytes[13])], redelivered: bytes[14] == 1,
      attempt: Int(number(at: 8)), checkpoint: checkpoint)
    return (offer, Self.headerBytes + Int(json))
  }
}

extension Offer.Body {
  fileprivate init(_ native: NativeBody?, causes: Causes) throws {
    switch native {
    case .gap(let gap):
      self = .gap(
        Gap(
          from: gap.from, to: gap.to, reason: GapReason(rawValue: gap.reason),
          suspected: gap.suspected, server: gap.server, topic: gap.topic))
    case .caughtUp(let unreachable, let topics):
      self = .caughtUp(unreachable: unreachable, topics: topics)
    case .write(let write):
      let result = try write.response.map { response -> any Sendable in
        if case .published = response { return try PublishResult(response) }
        return try CallResult(response)
      }
      self = .result(
        WriteOutcome(
          id: write.id, partial: write.partial, result: result, error: write.fault.map(causes.error)
        )
      )
    case nil: throw RestitchError.mismatch
    }
  }
}
