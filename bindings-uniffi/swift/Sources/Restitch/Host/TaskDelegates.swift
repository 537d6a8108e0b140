import Foundation

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

/// What every task of restitch has as its delegate.
class TaskDelegate: NSObject, URLSessionTaskDelegate, @unchecked Sendable {
  /// For subclasses: on Linux, they cannot take over a method of this class's protocol.
  func completed(_ task: URLSessionTask, error: (any Error)?) {}

  final func urlSession(
    _ session: URLSession, task: URLSessionTask, didCompleteWithError error: (any Error)?
  ) {
    completed(task, error: error)
  }

  /// The core decides which credentials may follow a redirect.
  final func urlSession(
    _ session: URLSession, task: URLSessionTask,
    willPerformHTTPRedirection response: HTTPURLResponse, newRequest request: URLRequest,
    completionHandler: @escaping @Sendable (URLRequest?) -> Void
  ) {
    completionHandler(nil)
  }
}

#if canImport(FoundationNetworking)

  extension URLSession {
    /// Foundation on Linux calls only a session's delegate, never a task's own.
    var withTaskDelegates: URLSession {
      URLSession(configuration: configuration, delegate: Forwarder(), delegateQueue: nil)
    }
  }

  private final class Forwarder: TaskDelegate, URLSessionDataDelegate,
    URLSessionWebSocketDelegate, @unchecked Sendable
  {
    private func own(_ task: URLSessionTask) -> TaskDelegate? {
      task.delegate === self ? nil : task.delegate as? TaskDelegate
    }

    func urlSession(
      _ session: URLSession, dataTask: URLSessionDataTask, didReceive response: URLResponse,
      completionHandler: @escaping @Sendable (URLSession.ResponseDisposition) -> Void
    ) {
      guard let own = own(dataTask) as? any URLSessionDataDelegate else {
        return completionHandler(.allow)
      }
      own.urlSession(
        session, dataTask: dataTask, didReceive: response, completionHandler: completionHandler)
    }

    func urlSession(_ session: URLSession, dataTask: URLSessionDataTask, didReceive data: Data) {
      (own(dataTask) as? any URLSessionDataDelegate)?
        .urlSession(session, dataTask: dataTask, didReceive: data)
    }

    func urlSession(
      _ session: URLSession, webSocketTask task: URLSessionWebSocketTask,
      didOpenWithProtocol name: String?
    ) {
      (own(task) as? any URLSessionWebSocketDelegate)?
        .urlSession(session, webSocketTask: task, didOpenWithProtocol: name)
    }

    func urlSession(
      _ session: URLSession, webSocketTask task: URLSessionWebSocketTask,
      didCloseWith code: URLSessionWebSocketTask.CloseCode, reason: Data?
    ) {
      (own(task) as? any URLSessionWebSocketDelegate)?
        .urlSession(session, webSocketTask: task, didCloseWith: code, reason: reason)
    }

    override func completed(_ task: URLSessionTask, error: (any Error)?) {
      own(task)?.completed(task, error: error)
    }
  }
#else
  extension URLSession {
    var withTaskDelegates: URLSession { self }
  }
#endif
