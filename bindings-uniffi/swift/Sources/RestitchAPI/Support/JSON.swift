// Events, descriptions and values, which are JSON by nature and cross as text.

import Foundation

private let decoder = JSONDecoder()

/// `field` names the value in an error.
package func toJSON(_ value: some Encodable, field: String) throws -> String {
  let encoder = JSONEncoder()
  // Sorted, because dictionaries change their order with each launch.
  encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
  do {
    return String(decoding: try encoder.encode(value), as: UTF8.self)
  } catch {
    throw RestitchError.invalid(
      field + path(of: error), "cannot be written as JSON: \(error)", cause: error)
  }
}

/// Where a value such as NaN stood, spelt as the core spells a path.
private func path(of error: any Error) -> String {
  guard case EncodingError.invalidValue(_, let context) = error else { return "" }
  let steps = context.codingPath.map { key in
    key.intValue.map { "[\($0)]" } ?? ".\(key.stringValue)"
  }
  return steps.joined()
}

/// `code` says whose fault it is when the JSON does not fit the type.
package func fromJSON<Value: Decodable>(_ json: String, orThrow code: ErrorCode = .badFrame) throws
  -> Value
{
  try fromJSON(Data(json.utf8), orThrow: code)
}

package func fromJSON<Value: Decodable>(_ json: Data, orThrow code: ErrorCode = .badFrame) throws
  -> Value
{
  do {
    return try decoder.decode(Value.self, from: replacingLoneSurrogates(in: json))
  } catch {
    throw RestitchError(code, "the JSON is no \(Value.self): \(error)", cause: error)
  }
}
