// A URLSession data task that can be paused, which takes another way on each Foundation.

import Foundation

#if canImport(FoundationNetworking)
  import FoundationNetworking

  /// On Linux, `suspend()` drops the connection, and `resume()` sends the request again. So a
  /// transfer has a session to itself, and pauses by holding up the thread on which that one reads.
  struct Transfer: Sendable {
    /// The sessions that no transfer uses, by the session whose configuration they have. They are
    /// kept, because Foundation may crash when it frees one.
    private static let idle = Locked<[URLSession: [(URLSession, Valve)]]>([:])

    private let model: URLSession
    private let session: URLSession
    private let valve: Valve
    private let task: URLSessionDataTask

    init(_ request: URLRequest, on model: URLSession) {
      self.model = model
      (session, valve) = Self.idle.with { $0[model]?.popLast() } ?? Self.session(like: model)
      task = session.dataTask(with: request)
    }

    private static func session(like model: URLSession) -> (URLSession, Valve) {
      let valve = Valve()
      valve.maxConcurrentOperationCount = 1
      return (model.withTaskDelegates(on: valve), valve)
    }

    func start(delegate: TaskDelegate) {
      task.delegate = delegate
      task.resume()
    }

    func pause(_ paused: Bool) { valve.shut(paused) }

    func cancel() {
      valve.shut(false)
      // `cancel()` waits for the reading thread, which may be waiting for this one.
      DispatchQueue.global().async {
        task.cancel()
        Self.idle.with { $0[model, default: []].append((session, valve)) }
      }
    }
  }

  /// A delegate queue that keeps its caller until the delegate has run, and while it is shut.
  private final class Valve: OperationQueue, @unchecked Sendable {
    private let gate = NSCondition()
    private var isShut = false

    func shut(_ shut: Bool) {
      gate.withLock { isShut = shut }
      gate.broadcast()
    }

    override func addOperation(_ block: @escaping @Sendable () -> Void) {
      addOperations([BlockOperation(block: block)], waitUntilFinished: true)
      gate.withLock { while isShut { gate.wait() } }
    }
  }
#else
  struct Transfer: Sendable {
    private let task: URLSessionDataTask

    init(_ request: URLRequest, on session: URLSession) { task = session.dataTask(with: request) }

    func start(delegate: TaskDelegate) {
      task.delegate = delegate
      task.resume()
    }

    /// Foundation counts these calls, so each must be a change.
    func pause(_ paused: Bool) { if paused { task.suspend() } else { task.resume() } }

    func cancel() { task.cancel() }
  }
#endif
