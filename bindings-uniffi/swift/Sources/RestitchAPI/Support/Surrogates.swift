import Foundation

/// JSON may escape half of a surrogate pair, and `JSONDecoder` ends the process when a member's
/// name does. Each such half becomes U+FFFD.
func replacingLoneSurrogates(in json: Data) -> Data {
  let starts = json.withUnsafeBytes(loneSurrogates)
  if starts.isEmpty { return json }
  var mended = Array(json)
  for start in starts { mended.replaceSubrange(start..<start + 6, with: #"\ufffd"#.utf8) }
  return Data(mended)
}

private func loneSurrogates(in json: UnsafeRawBufferPointer) -> [Int] {
  func escapedUnit(at start: Int) -> UInt16? {
    guard start + 6 <= json.count, json[start...].starts(with: #"\u"#.utf8) else { return nil }
    return UInt16(String(decoding: json[start + 2..<start + 6], as: UTF8.self), radix: 16)
  }
  guard let base = json.baseAddress else { return [] }
  var (starts, from) = ([Int](), 0)
  while from < json.count,
    let found = memchr(base + from, Int32(UInt8(ascii: "\\")), json.count - from)
  {
    let start = base.distance(to: UnsafeRawPointer(found))
    from = start + 2
    guard let unit = escapedUnit(at: start), UTF16.isSurrogate(unit) else { continue }
    if UTF16.isLeadSurrogate(unit), escapedUnit(at: start + 6).map(UTF16.isTrailSurrogate) == true {
      from = start + 12
    } else {
      starts.append(start)
    }
  }
  return starts
}
