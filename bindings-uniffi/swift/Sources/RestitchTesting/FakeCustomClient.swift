import RestitchAPI

/// Subscriptions match by topic, and `reply` answers the app's calls.
public final class FakeCustomClient: FakeClient<String, String>, CustomAPI, @unchecked Sendable {
  private let waiting = FakeOutbox<WaitingCall, CallResult>()
  private let reply: @Sendable (WaitingCall) -> JSONValue?
  private let sent = Locked<[WaitingCall]>([])
  private let counter = Locked(0)

  public init(reply: @escaping @Sendable (WaitingCall) -> JSONValue? = { _ in nil }) {
    self.reply = reply
  }

  override var writes: (any FakeWrites)? { waiting }

  /// The app's reads, writes and calls that have reached the server.
  public var calls: [WaitingCall] { sent.value }
  public var outbox: Outbox<WaitingCall, CallResult> { waiting.outbox(shares) }

  public func emit(_ event: some Encodable, topic: String, cursor: String? = nil) throws {
    let id = nextNumber()
    script.add(
      try Offer.Body(event: event, id: id, topic: topic, cursor: cursor ?? id), subject: topic)
  }

  public func items<Event>(_ topics: [String]?, event: Event.Type, options: ItemsOptions)
    -> Items<CustomItem<Event>>
  {
    items(topics, options) { topics?.contains($0) != false }
  }

  public func call(_ name: String, values: [String: any Encodable & Sendable], options: CallOptions)
    throws -> CallResult
  {
    let call = WaitingCall(
      id: options.id ?? nextNumber(), queuedAt: 0, name: name,
      values: try values.mapValues { try fromJSON(toJSON($0, field: "values")) })
    let send: @Sendable () -> CallResult = { [sent, reply] in
      sent.with { $0.append(call) }
      let answer = reply(call)
      return CallResult(
        id: call.id, reply: answer, raw: answer.flatMap { try? toJSON($0, field: "reply") })
    }
    if try beginCall(needsConnection: options.outbox != true) { return send() }
    waiting.add(call, send: send)
    return CallResult(id: call.id, queued: true)
  }

  private func nextNumber() -> String {
    counter.with { counter in
      counter += 1
      return String(counter)
    }
  }
}
