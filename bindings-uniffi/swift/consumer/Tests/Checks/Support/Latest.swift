import Restitch

/// Loops over lists in the background, as a screen does, and keeps the last.
struct Latest: Sendable {
  private let loop: Task<Void, Never>
  private let list = Shared(NostrList())

  init(_ lists: EventLists<NostrEvent, Int64>) {
    loop = Task { [list] in for await next in lists { list.value = next } }
  }

  var value: NostrList { list.value }
  var contents: [String] { list.value.events.map(\.content) }

  /// Waits for exactly these, in any order.
  func shows(_ expected: [String], file: StaticString = #fileID, line: UInt = #line) async throws {
    try await eventually("\(expected) in \(contents), \(value.status)", file: file, line: line) {
      contents.sorted() == expected.sorted() && value.isCaughtUp
    }
  }

  func leave() async {
    loop.cancel()
    await loop.value
  }
}
