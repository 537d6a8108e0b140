import Observation
import RestitchUI

@MainActor @Observable
public final class ChatModel {
  public let messages: LiveValue<NostrList>
  public let outbox: LiveValue<[WaitingEvent]>
  public let status: LiveValue<Status>
  /// The user's messages that no relay has sent back yet.
  public private(set) var unsent: [NostrEvent] = []
  public private(set) var problem: String?
  private var failed: Set<String> = []
  private let client: any NostrAPI
  private let room: String

  public init(client: any NostrAPI, room: String) {
    self.client = client
    self.room = room
    messages = LiveValue(client.chat(in: room))
    outbox = LiveValue(client.outbox)
    status = LiveValue(client.status)
  }

  /// Keeps the model up to date until the task is cancelled. A new call tries a failed list again.
  public func watch() async {
    async let messages: Void = messages.watch { _ in self.updateUnsent() }
    async let outbox: Void = outbox.watch { _ in self.updateUnsent() }
    async let status: Void = status.watch()
    do {
      for try await item in client.outbox.results {
        if item.result?.accepted != true {
          // Unacknowledged, it waits for the screen of its own room.
          if item.result?.event.tags.contains(["h", room]) == false { continue }
          showFailure(of: item.id)
        }
        item.ack()
      }
    } catch {
      problem = "\(error)"
    }
    _ = await (messages, outbox, status)
  }

  public func send(_ text: String) async {
    problem = nil
    do {
      let message = NostrEventTemplate(kind: 9, content: text, tags: [["h", room]])
      let result = try await client.publish(message, outbox: true)
      if !result.accepted && !result.queued { showFailure(of: result.event.id) }
    } catch is CancellationError {
      // Only the wait has ended. The publish goes on.
    } catch {
      problem = "\(error)"
    }
  }

  /// A message leaves the outbox a moment before a relay sends it back, so it stays until then.
  private func updateUnsent() {
    var known = failed.union(messages.value.events.map(\.id))
    unsent = (unsent + outbox.value.map(\.event)).filter {
      $0.tags.contains(["h", room]) && known.insert($0.id).inserted
    }
  }

  private func showFailure(of id: String) {
    failed.insert(id)
    updateUnsent()
    problem = "A message was not sent."
  }
}

extension NostrAPI {
  public func chat(in room: String) -> EventLists<NostrEvent, Int64> {
    list([NostrFilter(kinds: [9], tags: ["h": [room]], limit: 100)], name: "chat/\(room)")
  }
}
