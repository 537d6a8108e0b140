import Foundation
import XCTest

@testable import RestitchAPI

/// The short way to a Jetstream commit gives what `JSONDecoder` gives, or leaves the event to it.
final class ScannerChecks: XCTestCase {
  private typealias Event = JetstreamEvent<JSONValue>

  private let usual =
    #"{"did":"did:plc:é","time_us":1725911162329308,"cursor":7,"kind":"commit","new":[{"a":"}"}],"#
    + #""commit":{"rev":"r","operation":"create","collection":"c","rkey":"k","#
    + #""record":{"text":"a \"}\\","list":[1, {"did":2}]},"cid":"b"}}"#

  private func scan(_ json: [UInt8]) -> Event? {
    json.withUnsafeBytes { Event(scanning: JSONSpan(bytes: $0)) }
  }

  private func decode(_ json: [UInt8]) -> Event? {
    try? JSONDecoder().decode(Event.self, from: Data(json))
  }

  func testAUsualCommitAndADeleteTakeTheShortWay() {
    let delete =
      #"{"did":"d","time_us":1,"kind":"commit","commit":"#
      + #"{"rev":"r","operation":"delete","collection":"c","rkey":"k"}}"#
    for json in [usual, delete].map({ Array($0.utf8) }) {
      XCTAssertNotNil(scan(json))
      expect(scan(json), decode(json))
    }
  }

  func testWhatIsUnusualIsLeftToTheDecoder() {
    let changes = [
      (#""rev":"r""#, #""rev":"\u0072""#), (#""rev":"#, #""r\u0065v":"#), (#""r","#, #""r" ,"#),
      (#""cursor":7"#, #""cursor":7e1"#), (#""cursor":7"#, #""cursor":null"#),
      (#""cursor":7"#, #""did":"twice""#), (#""cursor":7"#, #""identity":null"#),
      (#""cursor":7"#, #""cursor":9999999999999999999"#), ("create", "merge"),
      (#""record":"#, #""record":null,"other":"#), (#""kind":"commit""#, #""kind":"sync""#),
    ]
    for (old, new) in changes {
      XCTAssertNil(scan(Array(usual.replacingOccurrences(of: old, with: new).utf8)), new)
    }
  }

  func testHalfOfASurrogatePairBecomesAReplacementCharacter() throws {
    let json: JSONValue = try fromJSON(#"{"\ud800":"\udc00\ud83d\ude00\\ud800\uD83D"}"#)
    expect(json, ["\u{fffd}": "\u{fffd}\u{1f600}\\ud800\u{fffd}"])
  }

  func testNoChangeOfOneByteMakesTheTwoDisagreeOnValidJSON() {
    let whole = Array(usual.utf8)
    var compared = 0
    for index in whole.indices {
      XCTAssertNil(scan(Array(whole[..<index])))
      for replacement in [[]] + #""\{}[],: 0-x"#.utf8.map({ [$0] }) {
        var json = whole
        json.replaceSubrange(index...index, with: replacement)
        guard String(bytes: json, encoding: .utf8) != nil,
          (try? JSONSerialization.jsonObject(with: Data(json))) != nil, let scanned = scan(json)
        else { continue }
        expect(scanned, decode(json))
        compared += 1
      }
    }
    XCTAssertGreaterThan(compared, 100)
  }
}
