import Foundation
import Restitch
import TestTransport
import XCTest

#if os(Linux)
  let isLinux = true
#else
  let isLinux = false
#endif

let notes = [NostrFilter(kinds: [1])]
/// For tests that count sockets: URLSession keeps an idle one after fetching a relay's limits.
let noHTTP = RelayLimits(fetch: false)

func contents(_ range: Range<Int>) -> [String] { range.map(String.init) }

struct Trouble: Error, Equatable, CustomStringConvertible {
  let description: String

  init(_ description: String) { self.description = description }
}

final class Shared<Value>: @unchecked Sendable {
  private let lock = NSLock()
  private var unguarded: Value

  init(_ value: Value) { unguarded = value }

  var value: Value {
    get { with { $0 } }
    set { with { $0 = newValue } }
  }

  @discardableResult
  func with<Result>(_ body: (inout Value) -> Result) -> Result {
    lock.withLock { body(&unguarded) }
  }
}

extension Shared where Value == Int {
  /// 1 the first time.
  func next() -> Int {
    with { count in
      count += 1
      return count
    }
  }
}

/// The base of every test. A deadlock ends the run with the test's name.
class Check: XCTestCase {
  private static let deadlineSeconds = 240.0

  /// What `onError` has heard.
  let errors = Shared<[RestitchError]>([])
  private var deadline: (any DispatchSourceTimer)?

  override func setUp() {
    deadline = DispatchSource.makeTimerSource()
    deadline?.setEventHandler { [name] in fatalError("\(name) hangs") }
    deadline?.schedule(deadline: .now() + Self.deadlineSeconds)
    deadline?.resume()
  }

  override func tearDown() {
    deadline?.cancel()
    if (testRun?.totalFailureCount ?? 0) > 0 { print("onError heard: \(errors.value.prefix(5))") }
  }

  func start(_ kind: Stage.Kind, _ options: JSONValue = [:]) async throws -> Stage {
    let stage = try await Stage(kind, options: options)
    addTeardownBlock { try await stage.tell("close") }
    return stage
  }

  /// Nil for the transport means the package's default.
  func options(store: Store? = nil, transport: (any Transport)? = TestTransport()) -> ConnectOptions
  {
    ConnectOptions(
      store: store, retry: RetryOptions(initialDelayMs: 20, maxDelayMs: 100, restartSpreadMs: 20),
      transport: transport, onError: { [errors] error in errors.with { $0.append(error) } })
  }

  func temporaryFile() -> URL {
    let url = FileManager.default.temporaryDirectory.appendingPathComponent("restitch-\(UUID()).db")
    addTeardownBlock { try FileManager.default.removeItem(at: url) }
    return url
  }

  func reported(_ code: ErrorCode, mentioning text: String = "", line: UInt = #line)
    async throws
  {
    try await eventually("\(code) among \(errors.value)", line: line) {
      errors.value.contains { $0.code == code && (text.isEmpty || $0.message.contains(text)) }
    }
  }
}

func eventually(
  _ what: @autoclosure () -> String = "the condition", file: StaticString = #fileID,
  line: UInt = #line,
  isolation: isolated (any Actor)? = #isolation, _ condition: () async throws -> Bool
) async throws {
  let deadline = ContinuousClock.now + .seconds(60)
  while try await !condition() {
    if ContinuousClock.now > deadline {
      throw Trouble("waited in vain for \(what()) at \(file):\(line)")
    }
    try await Task.sleep(for: .milliseconds(2))
  }
}

@discardableResult
func expectError<Value>(
  _ code: ErrorCode, file: StaticString = #filePath, line: UInt = #line,
  _ body: () async throws -> Value
) async throws -> RestitchError {
  do {
    _ = try await body()
  } catch let error as RestitchError {
    XCTAssertEqual(error.code, code, error.message, file: file, line: line)
    return error
  }
  throw Trouble("nothing was thrown at \(file):\(line)")
}

/// XCTAssertEqual for values that are awaited.
func expect<Value: Equatable>(
  _ actual: Value, _ expected: Value, file: StaticString = #filePath, line: UInt = #line
) {
  XCTAssertEqual(actual, expected, file: file, line: line)
}

func expectCancelled<Value>(
  _ task: Task<Value, any Error>, file: StaticString = #filePath, line: UInt = #line
) async {
  let result = await task.result
  XCTAssertThrowsError(try result.get(), file: file, line: line) {
    XCTAssert($0 is CancellationError, "\($0)", file: file, line: line)
  }
}
