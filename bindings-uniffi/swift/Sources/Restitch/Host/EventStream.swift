import Foundation
internal import RestitchNative

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

/// Passes one HTTP response to the core as it arrives, and holds back what arrives during a pause.
final class EventStream: TaskDelegate, URLSessionDataDelegate, @unchecked Sendable {
  private typealias News = @Sendable (NativeClient, _ socket: UInt32) -> Void

  // On Linux, `suspend()` drops the connection, so the core must close the stream and resume it.
  #if canImport(FoundationNetworking)
    private static let canPause = false
  #else
    private static let canPause = true
  #endif

  private struct State {
    /// It goes with the close, since it holds this as a delegate.
    var task: URLSessionDataTask?
    var isPaused = false
    var isTelling = false
    /// A task stops a little after it is paused.
    var held: ArraySlice<News> = []
  }

  private let reference: CoreReference
  private let socket: UInt32
  private let state: Locked<State>

  init(_ reference: CoreReference, socket: UInt32, task: URLSessionDataTask) {
    self.reference = reference
    self.socket = socket
    state = Locked(State(task: task))
  }

  func start() {
    let task = state.with { $0.task }
    task?.delegate = self
    task?.resume()
  }

  func pauseReads(_ paused: Bool) {
    let changed = state.with { state in
      defer { state.isPaused = paused }
      return state.isPaused == paused ? nil : state.task
    }
    // Foundation counts these calls, so each must be a change.
    if paused { changed?.suspend() } else { changed?.resume() }
    tellHeld()
  }

  func close() { state.exchange(State()).task?.cancel() }

  private func tell(_ news: @escaping News) {
    state.with { if $0.task != nil { $0.held.append(news) } }
    tellHeld()
  }

  /// One thread tells at a time, which keeps the order.
  private func tellHeld() {
    while let news = takeNews() {
      if let core = reference.core { news(core, socket) }
      state.with { $0.isTelling = false }
    }
  }

  private func takeNews() -> News? {
    state.with { state in
      guard !state.isPaused, !state.isTelling, let news = state.held.popFirst() else { return nil }
      // A slice keeps what was popped from it.
      if state.held.isEmpty { state.held = [] }
      state.isTelling = true
      return news
    }
  }

  func urlSession(
    _ session: URLSession, dataTask: URLSessionDataTask, didReceive response: URLResponse,
    completionHandler: @escaping @Sendable (URLSession.ResponseDisposition) -> Void
  ) {
    completionHandler(.allow)
    guard let response = response as? HTTPURLResponse else { return }
    let (status, headers) = (UInt16(clamping: response.statusCode), response.headers)
    tell {
      $0.streamResponded(
        socket: $1, status: status, headers: nativeHeaders(headers), canPause: Self.canPause)
    }
  }

  func urlSession(_ session: URLSession, dataTask: URLSessionDataTask, didReceive data: Data) {
    tell { $0.streamBytes(socket: $1, bytes: data) }
  }

  override func completed(_ task: URLSessionTask, error: (any Error)?) {
    let code: UInt16 = error == nil ? 1000 : 1006
    let reason = error.map { reference.causes.note($0, as: reasonOf($0)) } ?? ""
    tell { $0.socketClosed(socket: $1, code: code, reason: reason, status: nil, headers: []) }
  }
}
