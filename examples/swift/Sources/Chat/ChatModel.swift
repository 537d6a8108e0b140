import Observation
import RestitchUI

@MainActor @Observable
public final class ChatModel {
  public let messages: LiveValue<NostrList>
  public let outbox: LiveValue<[WaitingEvent]>
  public let status: LiveValue<Status>
  public private(set) var problem: String?
  private let client: any NostrAPI
  private let room: String

  public init(client: any NostrAPI, room: String) {
    self.client = client
    self.room = room
    messages = LiveValue(client.chat(in: room))
    outbox = LiveValue(client.outbox)
    status = LiveValue(client.status)
  }

  /// The user's messages that no relay has sent back yet.
  public var unsent: [NostrEvent] {
    outbox.value.map(\.event).filter { event in
      event.tags.contains(["h", room]) && !messages.value.events.contains { $0.id == event.id }
    }
  }

  /// Keeps the model up to date until the task is cancelled.
  public func watch() async {
    async let messages: Void = messages.watch()
    async let outbox: Void = outbox.watch()
    async let status: Void = status.watch()
    do {
      try await client.outbox.results.handle { item in
        if item.result?.accepted != true { problem = "A message was not delivered." }
      }
    } catch {
      problem = "\(error)"
    }
    _ = await (messages, outbox, status)
  }

  public func send(_ text: String) async {
    do {
      let message = NostrEventTemplate(kind: 9, content: text, tags: [["h", room]])
      let result = try await client.publish(message, outbox: true)
      problem = result.accepted || result.queued ? nil : "The relay refused the message."
    } catch {
      problem = "\(error)"
    }
  }
}

extension NostrAPI {
  public func chat(in room: String) -> EventLists<NostrEvent, Int64> {
    list([NostrFilter(kinds: [9], tags: ["h": [room]], limit: 100)], name: "chat/\(room)")
  }
}
