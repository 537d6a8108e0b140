// What sockets and event streams both need of Foundation's requests, responses and errors.

import Foundation

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

extension URLRequest {
  init(dialling target: DialTarget) {
    // The core keeps every deadline.
    self.init(
      url: target.url, cachePolicy: .reloadIgnoringLocalCacheData, timeoutInterval: 7 * 24 * 3600)
    for (name, value) in target.headers {
      #if canImport(FoundationNetworking)
        setValue(value, forHTTPHeaderField: name)
      #else
        // Apple's Foundation writes each character as one byte, and the wire takes UTF-8.
        setValue(String(bytes: value.utf8, encoding: .isoLatin1), forHTTPHeaderField: name)
      #endif
    }
  }
}

extension HTTPURLResponse {
  var headers: [String: String] {
    Dictionary(allHeaderFields.map { ("\($0.key.base)", "\($0.value)") }) { $1 }
  }
}

/// libcurl says how long a dial took, which would make each retry a new cause for the log.
func reasonOf(_ error: (any Error)?) -> String {
  (error.map { type(of: $0) is NSError.Type ? $0.localizedDescription : messageOf($0) } ?? "")
    .replacingOccurrences(of: #" after \d+ ms"#, with: "", options: .regularExpression)
}
