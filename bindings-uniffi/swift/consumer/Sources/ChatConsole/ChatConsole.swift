// The example's chat model in a process of its own, which a test can kill or let share a store.
// Usage: ChatConsole <relay> <store file> <screen file> [signed event to publish]
// It writes what a screen would show to the screen file, until its input ends.

import Chat
import Foundation
import Observation
import Restitch
import TestTransport

struct Screen: Encodable {
  let messages: [String]
  let unsent: [String]
  let isCaughtUp: Bool
}

/// The test has signed the one message beforehand.
struct Presigned: NostrSigner {
  let event: NostrEvent

  func signEvent(_ template: NostrEventTemplate) -> NostrEvent { event }
}

@main
enum ChatConsole {
  @MainActor
  static func main() async throws {
    let arguments = Array(CommandLine.arguments.dropFirst())
    let event = try arguments.dropFirst(3).first.map {
      try JSONDecoder().decode(NostrEvent.self, from: Data($0.utf8))
    }
    let store: Store
    do {
      store = try await .file(at: URL(fileURLWithPath: arguments[1]))
    } catch let error as RestitchError where error.code == .storeLocked {
      exit(3)
    }
    let options = ConnectOptions(
      store: store, retry: RetryOptions(initialDelayMs: 20, maxDelayMs: 100),
      transport: TestTransport(), onError: { _ in })
    let client = try NostrClient.connect(
      relays: [arguments[0]], signer: event.map(Presigned.init), options: options)
    let model = ChatModel(client: client, room: "lobby")
    let watching = Task { await model.watch() }
    if let event { await model.send(event.content) }
    show(model, in: URL(fileURLWithPath: arguments[2]))

    await withCheckedContinuation { ended in
      Thread.detachNewThread {
        while readLine() != nil {}
        ended.resume()
      }
    }
    try await client.close()
    await watching.value
  }

  /// As SwiftUI does, it draws again when something that it has read changes.
  @MainActor
  static func show(_ model: ChatModel, in file: URL) {
    let screen = withObservationTracking {
      Screen(
        messages: model.messages.value.events.map(\.content), unsent: model.unsent.map(\.content),
        isCaughtUp: model.messages.value.isCaughtUp)
    } onChange: {
      Task { @MainActor in show(model, in: file) }
    }
    try? JSONEncoder().encode(screen).write(to: file, options: .atomic)
  }
}
