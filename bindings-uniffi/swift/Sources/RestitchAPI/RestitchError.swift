import Foundation

/// The kind of failure. The raw values are the same in every language. Later releases may add some.
public struct ErrorCode: RawRepresentable, Hashable, Codable, Sendable {
  public let rawValue: String

  public init(rawValue: String) { self.rawValue = rawValue }

  public static let invalidArgument = Self(rawValue: "invalid-argument")
  public static let invalidState = Self(rawValue: "invalid-state")
  public static let closed = Self(rawValue: "closed")
  public static let cancelled = Self(rawValue: "cancelled")
  public static let timeout = Self(rawValue: "timeout")
  public static let notConnected = Self(rawValue: "not-connected")
  public static let outcomeUnknown = Self(rawValue: "outcome-unknown")
  public static let connectionLost = Self(rawValue: "connection-lost")
  public static let retriesExhausted = Self(rawValue: "retries-exhausted")
  public static let credentialsFailed = Self(rawValue: "credentials-failed")
  public static let refused = Self(rawValue: "refused")
  public static let serverError = Self(rawValue: "server-error")
  public static let authRequired = Self(rawValue: "auth-required")
  public static let authFailed = Self(rawValue: "auth-failed")
  public static let badFrame = Self(rawValue: "bad-frame")
  public static let frameTooLarge = Self(rawValue: "frame-too-large")
  public static let badEvent = Self(rawValue: "bad-event")
  public static let dedupeLimit = Self(rawValue: "dedupe-limit")
  public static let repairFailed = Self(rawValue: "repair-failed")
  public static let handlerFailed = Self(rawValue: "handler-failed")
  public static let handlerStalled = Self(rawValue: "handler-stalled")
  public static let limitExceeded = Self(rawValue: "limit-exceeded")
  public static let storeFailed = Self(rawValue: "store-failed")
  public static let storeCorrupt = Self(rawValue: "store-corrupt")
  public static let storeVersion = Self(rawValue: "store-version")
  public static let storeLocked = Self(rawValue: "store-locked")
  public static let hostFailed = Self(rawValue: "host-failed")
}

/// Every error that restitch throws or reports.
public struct RestitchError: Error {
  public let code: ErrorCode
  public let message: String
  /// The path of the wrong argument, such as `filters[0].kinds`.
  public let field: String?
  /// The server concerned.
  public let server: String?
  /// What the app's code, a decoder, a socket or TLS threw.
  public private(set) var cause: (any Error)?

  public init(
    _ code: ErrorCode, _ message: String, field: String? = nil, server: String? = nil,
    cause: (any Error)? = nil
  ) {
    self.code = code
    self.message = message
    self.field = field
    self.server = server
    self.cause = cause
  }
}

extension RestitchError: Codable, Equatable, CustomStringConvertible, LocalizedError {
  private enum CodingKeys: CodingKey { case code, message, field, server }

  public var description: String { "\(code.rawValue): \(message)" }
  public var errorDescription: String? { message }

  /// Causes are not compared.
  public static func == (left: Self, right: Self) -> Bool {
    (left.code, left.message, left.field, left.server)
      == (right.code, right.message, right.field, right.server)
  }
}

/// A cause is not restitch's own, and may hold a token that `dump` would show.
extension RestitchError: CustomReflectable {
  public var customMirror: Mirror {
    Mirror(
      self,
      children: ["code": code, "message": message, "field": field as Any, "server": server as Any])
  }
}

extension RestitchError {
  package static func invalid(_ field: String, _ problem: String, cause: (any Error)? = nil) -> Self
  {
    Self(.invalidArgument, "\(field) \(problem)", field: field, cause: cause)
  }
}
