import Foundation

/// A type with a way round `JSONDecoder` for its usual JSON.
protocol Scannable {
  /// Nil wherever the result might differ from the decoder's.
  init?(scanning json: JSONSpan)
}

/// One value in JSON that the core has already checked. It is valid only while its bytes are.
struct JSONSpan {
  let bytes: UnsafeRawBufferPointer

  /// Nil unless it is a string without an escape.
  var plainString: String? {
    guard bytes.count >= 2, bytes[0] == Byte.quote, !bytes.contains(Byte.backslash) else {
      return nil
    }
    return String(decoding: span(1, bytes.count - 1).bytes, as: UTF8.self)
  }

  /// Nil unless it is only digits, and too few to overflow.
  var plainInteger: Int64? {
    guard (1...18).contains(bytes.count), bytes.allSatisfy(Byte.digits.contains) else { return nil }
    return bytes.reduce(0) { $0 * 10 + Int64($1 - Byte.digits.lowerBound) }
  }

  func equals(_ text: StaticString) -> Bool {
    text.withUTF8Buffer { $0.count == bytes.count && $0.elementsEqual(bytes) }
  }

  /// Gives each member's name, without its quotes, and value. False if `visit` answers false, or
  /// this is anything but an object with plain names and no space around its members.
  func scanMembers(_ visit: (_ name: JSONSpan, _ value: JSONSpan) -> Bool) -> Bool {
    guard bytes.first == UInt8(ascii: "{") else { return false }
    var start = 1
    while start < bytes.count, bytes[start] == Byte.quote {
      guard let colon = endOfString(at: start), colon < bytes.count,
        bytes[colon] == UInt8(ascii: ":"), let end = endOfValue(at: colon + 1)
      else { return false }
      let name = span(start + 1, colon - 1)
      guard !name.bytes.contains(Byte.backslash), visit(name, span(colon + 1, end)) else {
        return false
      }
      if bytes[end] == UInt8(ascii: "}") { return end == bytes.count - 1 }
      start = end + 1
    }
    return false
  }

  private func span(_ start: Int, _ end: Int) -> JSONSpan {
    JSONSpan(bytes: UnsafeRawBufferPointer(rebasing: bytes[start..<end]))
  }

  /// Just past the closing quote.
  private func endOfString(at start: Int) -> Int? {
    guard let base = bytes.baseAddress else { return nil }
    var from = start + 1
    while let found = memchr(base + from, Int32(Byte.quote), bytes.count - from) {
      let quote = base.distance(to: UnsafeRawPointer(found))
      var backslashes = 0
      while bytes[quote - 1 - backslashes] == Byte.backslash { backslashes += 1 }
      if backslashes.isMultiple(of: 2) { return quote + 1 }
      from = quote + 1
    }
    return nil
  }

  /// At the comma or the bracket that follows it.
  private func endOfValue(at start: Int) -> Int? {
    var (position, depth) = (start, 0)
    while position < bytes.count {
      switch bytes[position] {
      case Byte.quote:
        guard let end = endOfString(at: position) else { return nil }
        position = end - 1
      case UInt8(ascii: "{"), UInt8(ascii: "["): depth += 1
      case UInt8(ascii: "}"), UInt8(ascii: "]"):
        if depth == 0 { return position }
        depth -= 1
      case UInt8(ascii: ",") where depth == 0: return position
      case ...UInt8(ascii: " ") where depth == 0: return nil
      default: break
      }
      position += 1
    }
    return nil
  }

  private enum Byte {
    static let quote = UInt8(ascii: "\"")
    static let backslash = UInt8(ascii: "\\")
    static let digits = UInt8(ascii: "0")...UInt8(ascii: "9")
  }
}
