import RestitchAPI

/// Filters match by dids, kinds and collections.
public final class FakeJetstreamClient: FakeClient<JetstreamEvent<JSONValue>, Int64>, JetstreamAPI,
  @unchecked Sendable
{
  private let emitted = Locked<Int64>(0)

  override public init() {}

  /// Emits the commit that creates this record.
  public func emit(_ record: some Encodable, collection: String, did: String = "did:plc:fake")
    throws
  {
    let number = emitted.with { emitted in
      emitted += 1
      return emitted
    }
    let commit: JSONValue = [
      "operation": "create", "rev": "\(number)", "rkey": "\(number)",
      "collection": .string(collection), "record": try fromJSON(toJSON(record, field: "record")),
    ]
    try emit(event: [
      "did": .string(did), "time_us": .integer(1_700_000_000_000_000 + number), "kind": "commit",
      "commit": commit,
    ])
  }

  /// Emits any event, written as Jetstream's JSON.
  public func emit(event json: JSONValue) throws {
    let event: JetstreamEvent<JSONValue> = try fromJSON(
      toJSON(json, field: "event"), orThrow: .invalidArgument)
    let time = String(event.timeUs)
    script.add(
      try Offer.Body(event: json, id: "\(event.did) \(time)", topic: "", cursor: time),
      subject: event)
  }

  public func items<Record>(_ filter: JetstreamFilter, record: Record.Type, options: ItemsOptions)
    -> Items<JetstreamItem<Record>>
  {
    items(filter, options) { filter.admits($0) }
  }
}
