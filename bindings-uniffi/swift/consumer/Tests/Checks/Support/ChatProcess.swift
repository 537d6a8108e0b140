import Foundation
import Restitch

/// Runs ChatConsole, which is built beside the tests.
final class ChatProcess: Sendable {
  struct Screen: Decodable {
    let messages: [String]
    let unsent: [String]
    let isCaughtUp: Bool
  }

  static let storeLocked: Int32 = 3

  private let process = Process()
  private let input = Pipe()
  private let screenFile = FileManager.default.temporaryDirectory.appendingPathComponent(
    "restitch-\(UUID()).json")

  init(relay: Stage, store: URL, sending event: NostrEvent? = nil) throws {
    let tests = Bundle(for: Self.self).bundleURL
    let folder = tests.pathExtension == "xctest" ? tests.deletingLastPathComponent() : tests
    let json = try event.map { String(decoding: try JSONEncoder().encode($0), as: UTF8.self) }
    process.executableURL = folder.appendingPathComponent("ChatConsole")
    process.arguments = [relay.url, store.path, screenFile.path] + [json].compactMap { $0 }
    process.standardInput = input
    try process.run()
  }

  deinit {
    if process.isRunning { Foundation.kill(process.processIdentifier, SIGKILL) }
    try? FileManager.default.removeItem(at: screenFile)
  }

  private var screen: Screen? {
    try? JSONDecoder().decode(Screen.self, from: Data(contentsOf: screenFile))
  }

  @discardableResult
  func screen(line: UInt = #line, where condition: (Screen) -> Bool) async throws -> Screen {
    var shown: Screen?
    try await eventually("another screen than \(screen as Any)", line: line) {
      shown = screen
      return shown.map(condition) == true
    }
    guard let shown else { throw Trouble("there is no screen") }
    return shown
  }

  /// Returns its exit status.
  @discardableResult
  func close() async throws -> Int32 {
    try input.fileHandleForWriting.close()
    try await eventually("the end of the process") { !process.isRunning }
    return process.terminationStatus
  }

  func kill() async throws {
    Foundation.kill(process.processIdentifier, SIGKILL)
    try await close()
  }
}

extension Stage {
  func say(_ text: String) async throws {
    try await tell("say", ["content": text, "room": "lobby"])
  }

  func signMessage(_ text: String) async throws -> NostrEvent {
    try await signEvent(NostrEventTemplate(kind: 9, content: text, tags: [["h", "lobby"]]))
  }
}
