// Errors on their way from and to the core, which carries only their text.

import Foundation
internal import RestitchNative

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

extension RestitchError {
  /// The core's enums have cases for every protocol, and each call expects only its own.
  static let mismatch = Self(.hostFailed, "the core sent something that belongs to another call")

  init(_ fault: NativeFault, cause: (any Error)? = nil) {
    self.init(
      ErrorCode(rawValue: fault.code), fault.message, field: fault.field, server: fault.server,
      cause: cause)
  }
}

/// What one client's callbacks, store and sockets have lately thrown.
final class Causes: Sendable {
  private static let kept = 32

  private let latest = Locked<[(text: String, error: any Error)]>([])

  /// Returns the text to give the core.
  func note(_ error: any Error, as text: String? = nil) -> String {
    let text = text ?? messageOf(error)
    var cause = error
    if let error = error as? URLError { cause = Self.withoutURL(error) }
    if !text.isEmpty {
      latest.with { thrown in
        thrown.append((text, cause))
        if thrown.count > Self.kept { thrown.removeFirst() }
      }
    }
    return text
  }

  /// A text in which the core has hidden a token no longer matches, so its cause stays hidden too.
  func error(_ fault: NativeFault) -> RestitchError {
    RestitchError(fault, cause: latest.value.last { fault.message.hasSuffix($0.text) }?.error)
  }

  /// For callbacks: the glue would give the core another error's whole description.
  func catching<Value>(_ act: () throws -> Value) throws -> Value {
    do {
      return try act()
    } catch {
      let code = ErrorCode.hostFailed.rawValue
      throw NativeError.Failed(
        fault: NativeFault(code: code, message: note(error), field: nil, server: nil))
    }
  }

  /// Foundation puts the URL, with any token in it, under several keys and in nested errors.
  private static func withoutURL(_ error: URLError) -> URLError {
    let harmless = [
      NSLocalizedDescriptionKey, "NSURLErrorFailingURLPeerTrustErrorKey", "_kCFStreamErrorCodeKey",
      "_kCFStreamErrorDomainKey",
    ]
    return URLError(error.code, userInfo: error.userInfo.filter { harmless.contains($0.key) })
  }
}

func messageOf(_ error: any Error) -> String {
  (error as? any LocalizedError)?.errorDescription ?? (error as? URLError)?.localizedDescription
    ?? String(describing: error)
}

/// Calls the core, so that no generated error type reaches the app.
func typed<Value>(
  as convert: (NativeFault) -> RestitchError = { RestitchError($0) }, _ call: () throws -> Value
) throws -> Value {
  do {
    return try call()
  } catch NativeError.Failed(let fault) {
    throw convert(fault)
  } catch {
    throw RestitchError(.hostFailed, "the native library failed: \(messageOf(error))", cause: error)
  }
}
