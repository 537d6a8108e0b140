import Foundation

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

/// The default transport, on `URLSessionWebSocketTask`.
///
/// On Linux, Foundation's socket is fit for a trial only. Supply another ``Transport`` there.
public struct URLSessionTransport: Transport {
  private let session: URLSession
  private let maximumMessageSize: Int

  /// - Parameters:
  ///   - session: The app's own, for its proxy and trust settings. It is never invalidated. On
  ///     Linux only its configuration is used.
  ///   - maximumMessageSize: A larger message ends that connection, and is skipped with a gap. One
  ///     between `maxFrameBytes` and this gets its gap without a reconnect.
  public init(session: URLSession? = nil, maximumMessageSize: Int = 128 << 20) {
    self.session = session?.withTaskDelegates ?? Self.sharedSession
    self.maximumMessageSize = maximumMessageSize
  }

  private static let sharedSession: URLSession = {
    let configuration = URLSessionConfiguration.ephemeral
    configuration.httpShouldSetCookies = false
    configuration.httpCookieStorage = nil
    configuration.urlCache = nil
    configuration.timeoutIntervalForResource = 10 * 365 * 24 * 3600
    // Jetstream needs a socket for each subscription.
    configuration.httpMaximumConnectionsPerHost = 1024
    return URLSession(configuration: configuration).withTaskDelegates
  }()

  /// For HTTP requests: the transport's session, where it has one.
  static func session(beside transport: (any Transport)?) -> URLSession {
    (transport as? Self)?.session ?? sharedSession
  }

  public func dial(_ target: DialTarget, listener: any SocketListener) -> any TransportSocket {
    var request = URLRequest(dialling: target)
    if !target.protocols.isEmpty {
      let offer = target.protocols.joined(separator: ", ")
      request.setValue(offer, forHTTPHeaderField: "Sec-WebSocket-Protocol")
    }
    #if canImport(FoundationNetworking)
      // Foundation on Linux would send `keep-alive`, which servers do not take for an upgrade.
      request.setValue("Upgrade", forHTTPHeaderField: "Connection")
    #endif
    let task = session.webSocketTask(with: request)
    task.maximumMessageSize = maximumMessageSize
    let socket = URLSessionSocket(task: task, listener: listener)
    task.delegate = socket
    task.resume()
    return socket
  }
}

private final class URLSessionSocket: TaskDelegate, URLSessionWebSocketDelegate,
  TransportSocket, CustomReflectable, @unchecked Sendable
{
  private enum Ending {
    case closed(CloseInfo)
    case failed(any Error)
  }

  private struct State {
    /// Both go with the close, since the task holds its delegate.
    var task: URLSessionWebSocketTask?
    var listener: (any SocketListener)?
    var isOpen = false
    var isPaused = false
    var isReceiving = false
    var unsentBytes = 0
    /// Waits for the messages that came before it.
    var ending: Ending?
  }

  // Foundation on Linux reads on whether or not anyone receives.
  #if canImport(FoundationNetworking)
    private static let canPause = false
    private static let splitsMessages = true
  #else
    private static let canPause = true
    private static let splitsMessages = false
  #endif

  /// Where a server that has stopped reading is given up.
  private static let mostUnsentBytes = 16 << 20

  private let state: Locked<State>
  private let joiner: Locked<MessageJoiner>
  private let outgoing = AsyncStream<SocketMessage>.makeStream()

  init(task: URLSessionWebSocketTask, listener: any SocketListener) {
    state = Locked(State(task: task, listener: listener))
    joiner = Locked(MessageJoiner(maximumBytes: task.maximumMessageSize))
  }

  private var task: URLSessionWebSocketTask? { state.with { $0.task } }
  private var listener: (any SocketListener)? { state.with { $0.listener } }

  /// The task holds the credentials.
  var customMirror: Mirror { Mirror(self, children: [:]) }

  func send(_ text: String) { send(.text(text)) }
  func send(_ bytes: Data) { send(.binary(bytes)) }

  private func send(_ message: SocketMessage) {
    let unsent = state.with { state in
      defer { state.unsentBytes += message.size }
      return state.unsentBytes
    }
    if unsent > Self.mostUnsentBytes {
      listener?.onClose(CloseInfo(reason: "more than 16 MiB waits to be sent"))
    } else {
      outgoing.continuation.yield(message)
    }
  }

  func ping() {
    task?.sendPing { [weak self] error in
      if error == nil { self?.listener?.onHeartbeat() }
    }
  }

  func pauseReads(_ paused: Bool) {
    state.with { $0.isPaused = paused }
    startReceiving()
  }

  func close() {
    let last = state.with { state in
      defer { state = State() }
      return state
    }
    outgoing.continuation.finish()
    if last.isOpen {
      last.task?.cancel(with: .normalClosure, reason: nil)
    } else {
      last.task?.cancel()
    }
  }

  /// Nobody else holds this socket, so it cannot be left to them.
  func detach() { close() }

  private func startSending(on task: URLSessionWebSocketTask) {
    Task.detached { [messages = outgoing.stream, state] in
      // A send that fails ends the task, and that is where it is reported.
      for await message in messages {
        switch message {
        case .text(let text): try await task.send(.string(text))
        case .binary(let bytes): try await task.send(.data(bytes))
        }
        state.with { $0.unsentBytes -= message.size }
      }
    }
  }

  private func startReceiving() {
    let task = state.with { state -> URLSessionWebSocketTask? in
      guard state.isOpen, !state.isPaused, !state.isReceiving else { return nil }
      state.isReceiving = true
      return state.task
    }
    if let task { Task.detached { await self.receive(from: task) } }
  }

  private func receive(from task: URLSessionWebSocketTask) async {
    var failure: Ending?
    do {
      while state.with({ $0.isOpen && !$0.isPaused }) {
        switch try await task.receive() {
        case .string(let text):
          let messages = Self.splitsMessages ? joiner.with { $0.add(text) } : [text]
          if !messages.isEmpty { listener?.onText(messages) }
        case .data(let bytes): listener?.onBinary(bytes)
        @unknown default: listener?.onBinary()
        }
      }
    } catch {
      failure = Self.ending(of: task, error)
    }
    let ending = state.with { state in
      state.isReceiving = false
      return state.ending ?? failure
    }
    if let ending { tell(ending) } else { startReceiving() }
  }

  private func ended(_ close: Ending) {
    let ending = state.with { state in
      state.ending = state.ending ?? close
      return state.isReceiving ? nil : state.ending
    }
    if let ending { tell(ending) }
  }

  private func tell(_ ending: Ending) {
    switch ending {
    case .closed(let close):
      listener?.onClose(close, headers: task.flatMap(Self.refusal)?.headers ?? [:])
    case .failed(let error): listener?.onFailure(error)
    }
  }

  private static func ending(of task: URLSessionWebSocketTask, _ error: (any Error)?) -> Ending {
    if let refusal = refusal(of: task) {
      return .closed(CloseInfo(reason: reasonOf(error), status: refusal.statusCode))
    }
    // The core skips a message that keeps ending the connection in this way, with a gap.
    if let error = error as NSError?,
      (error.domain, error.code) == (NSPOSIXErrorDomain, Int(EMSGSIZE))
    {
      return .closed(CloseInfo(code: 1009, reason: "frame-too-large"))
    }
    if task.closeCode != .invalid { return .closed(CloseInfo(task.closeCode, task.closeReason)) }
    return error.map(Ending.failed) ?? .closed(CloseInfo())
  }

  /// The answer of a server that refused the upgrade.
  private static func refusal(of task: URLSessionTask) -> HTTPURLResponse? {
    (task.response as? HTTPURLResponse).flatMap { $0.statusCode == 101 ? nil : $0 }
  }

  func urlSession(
    _ session: URLSession, webSocketTask: URLSessionWebSocketTask, didOpenWithProtocol: String?
  ) {
    // Foundation on Linux calls this for a refused upgrade too.
    if Self.refusal(of: webSocketTask) != nil {
      return ended(Self.ending(of: webSocketTask, nil))
    }
    state.with { $0.isOpen = $0.task != nil }
    listener?.onOpen(canPause: Self.canPause, canPing: true)
    startSending(on: webSocketTask)
    startReceiving()
  }

  func urlSession(
    _ session: URLSession, webSocketTask: URLSessionWebSocketTask,
    didCloseWith closeCode: URLSessionWebSocketTask.CloseCode, reason: Data?
  ) {
    ended(.closed(CloseInfo(closeCode, reason)))
  }

  override func completed(_ task: URLSessionTask, error: (any Error)?) {
    if let task = self.task { ended(Self.ending(of: task, error)) }
  }
}

extension SocketMessage {
  fileprivate var size: Int {
    switch self {
    case .text(let text): text.utf8.count
    case .binary(let bytes): bytes.count
    }
  }
}

extension CloseInfo {
  fileprivate init(_ code: URLSessionWebSocketTask.CloseCode, _ reason: Data?) {
    self.init(code: code.rawValue, reason: String(decoding: reason ?? Data(), as: UTF8.self))
  }
}
