/// A gap's range is in Unix microseconds.
public typealias JetstreamItem<Record: Decodable & Sendable> = Item<JetstreamEvent<Record>, Int64>

/// What a model needs of a Jetstream client.
public protocol JetstreamAPI: ClientAPI {
  func items<Record>(_ filter: JetstreamFilter, record: Record.Type, options: ItemsOptions)
    -> Items<JetstreamItem<Record>>
}

extension JetstreamAPI {
  /// Subscribes only while a loop reads it. `record` is the type of a commit's record, and
  /// ``ItemsOptions`` explains the other arguments.
  public func items<Record>(
    _ filter: JetstreamFilter = JetstreamFilter(), record: Record.Type = JSONValue.self,
    name: String? = nil, replay: Bool = false, maxCatchUp: Duration? = nil, journal: Bool? = nil
  ) -> Items<JetstreamItem<Record>> {
    let options = ItemsOptions(name: name, replay: replay, maxCatchUp: maxCatchUp, journal: journal)
    return items(filter, record: record, options: options)
  }

  /// The last `limit` events to arrive. With a name, it begins with those in the journal.
  public func list<Record>(
    _ filter: JetstreamFilter = JetstreamFilter(), record: Record.Type = JSONValue.self,
    name: String? = nil, limit: Int = 1000, maxCatchUp: Duration? = nil
  ) -> EventLists<JetstreamEvent<Record>, Int64> {
    EventLists(
      items(filter, record: record, name: name, replay: name != nil, maxCatchUp: maxCatchUp),
      limit: limit, belongs: { try filter.admits($0.event) })
  }
}
