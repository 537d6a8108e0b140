import Foundation

/// A JSON object on its way to the core. Members without a value are left out.
struct Fields: Encodable, ExpressibleByDictionaryLiteral {
  struct Name: CodingKey {
    let stringValue: String
    var intValue: Int? { nil }

    init(stringValue: String) { self.stringValue = stringValue }
    init?(intValue: Int) { nil }
  }

  var members: [(String, (any Encodable)?)]

  init(dictionaryLiteral members: (String, (any Encodable)?)...) { self.members = members }

  func adding(_ more: Fields) -> Fields {
    var all = self
    all.members += more.members
    return all
  }

  func encode(to encoder: any Encoder) throws {
    var container = encoder.container(keyedBy: Name.self)
    for case (let name, let value?) in members {
      try container.encode(value, forKey: Name(stringValue: name))
    }
  }
}

func toJSON(_ value: some Encodable) throws -> String {
  let encoder = JSONEncoder()
  // Sorted, because dictionaries change their order with each launch.
  encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
  do {
    return String(decoding: try encoder.encode(value), as: UTF8.self)
  } catch {
    throw RestitchError.invalid(
      field(of: error), "cannot be written as JSON: \(error)", cause: error)
  }
}

/// Where a value such as NaN stood, spelt as the core spells a path.
private func field(of error: any Error) -> String {
  guard case EncodingError.invalidValue(_, let context) = error, !context.codingPath.isEmpty
  else { return "options" }
  let steps = context.codingPath.map { key in
    key.intValue.map { "[\($0)]" } ?? ".\(key.stringValue)"
  }
  let path = steps.joined()
  return String(path.dropFirst(path.hasPrefix(".options.") ? ".options.".count : 1))
}

/// `code` says whose fault it is when the JSON does not fit the type.
func fromJSON<Value: Decodable>(_ json: Data, orThrow code: ErrorCode = .badFrame) throws
  -> Value
{
  do {
    return try JSONDecoder().decode(Value.self, from: json)
  } catch {
    throw RestitchError(code, "the JSON is no \(Value.self): \(error)", cause: error)
  }
}

func fromJSON<Value: Decodable>(_ json: String) throws -> Value {
  try fromJSON(Data(json.utf8))
}
