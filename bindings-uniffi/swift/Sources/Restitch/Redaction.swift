// What `print`, `debugPrint` and `dump` show of the types that can hold a token.

extension Credentials: CustomStringConvertible, CustomReflectable {
  public var description: String { "Credentials(hidden)" }
  public var customMirror: Mirror { Mirror(self, children: [:]) }
}

extension DialTarget: CustomStringConvertible, CustomReflectable {
  public var description: String { "DialTarget(hidden)" }
  public var customMirror: Mirror { Mirror(self, children: [:]) }
}

/// Its session holds every request that is under way.
extension URLSessionTransport: CustomReflectable {
  public var customMirror: Mirror { Mirror(self, children: [:], displayStyle: .struct) }
}
