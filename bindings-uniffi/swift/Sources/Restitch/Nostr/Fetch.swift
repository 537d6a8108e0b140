import Foundation
internal import RestitchNative

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

struct HTTPFailure: LocalizedError {
  let status: Int
  let body: String

  var errorDescription: String? { "HTTP \(status) \(body)" }
}

/// One HTTP request of the core, for a relay's limits or a page of events.
final class Fetch: TaskDelegate, URLSessionDataDelegate, @unchecked Sendable {
  /// A page of 5,000 large events fits; a relay that streams without end does not.
  private static let longestReplyBytes = 64 << 20

  private let body = Locked(Data())
  private let answer = Answer<String>()

  static func function(beside transport: (any Transport)?) -> @Sendable (NativeHttpRequest)
    async throws -> String
  {
    let session = URLSessionTransport.session(beside: transport)
    return { asked in
      guard let url = URL(string: asked.url) else {
        throw RestitchError.invalid("url", "is no URL")
      }
      var request = URLRequest(url: url)
      request.httpMethod = asked.method
      request.allHTTPHeaderFields = [String: String](asked.headers)
      request.httpBody = asked.body.map { Data($0.utf8) }
      let (fetch, task) = (Fetch(), session.dataTask(with: request))
      task.delegate = fetch
      task.resume()
      return try await passingOnCancellation(fetch.answer.wait) { task.cancel() }
    }
  }

  func urlSession(_ session: URLSession, dataTask: URLSessionDataTask, didReceive data: Data) {
    body.with { $0.append(data) }
    guard body.with({ $0.count }) > Self.longestReplyBytes else { return }
    answer.give(.failure(RestitchError(.frameTooLarge, "the reply is larger than 64 MiB")))
    dataTask.cancel()
  }

  override func completed(_ task: URLSessionTask, error: (any Error)?) {
    if let error {
      answer.give(.failure(error))
      return
    }
    let status = (task.response as? HTTPURLResponse)?.statusCode ?? 0
    let text = String(decoding: body.value, as: UTF8.self)
    let succeeded = (200..<300).contains(status)
    answer.give(succeeded ? .success(text) : .failure(HTTPFailure(status: status, body: text)))
  }
}
