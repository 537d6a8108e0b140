// Whether an event belongs to a filter. A journal also has the events of its name's earlier filters.

extension NostrFilter {
  /// It leaves `search` out, which only a relay can judge.
  package func admits(_ event: NostrEvent) -> Bool {
    func has(_ list: [String]?, _ hex: String) -> Bool {
      list.map { $0.contains(hex) || $0.contains { $0.lowercased() == hex } } ?? true
    }
    let hasTags = tags.allSatisfy { name, values in
      event.tags.contains { $0.count > 1 && $0[0] == name && values.contains($0[1]) }
    }
    let isInTime = event.createdAt >= since ?? .min && event.createdAt <= until ?? .max
    return hasTags && isInTime && has(ids, event.id) && has(authors, event.pubkey)
      && kinds?.contains(event.kind) != false
  }
}

extension JetstreamFilter {
  package func admits<Record>(_ event: JetstreamEvent<Record>) -> Bool {
    guard allows(dids, { $0 == event.did }), allows(kinds, { $0 == event.kind }) else {
      return false
    }
    guard let collection = event.commit?.collection else { return true }
    return allows(collections) {
      $0.hasSuffix("*") ? collection.hasPrefix($0.dropLast()) : $0 == collection
    }
  }
}

func admits(_ topics: [String]?, _ topic: String) -> Bool {
  topic.isEmpty || allows(topics) { $0 == topic }
}

private func allows<Value>(_ list: [Value]?, _ fits: (Value) -> Bool) -> Bool {
  list.map { $0.isEmpty || $0.contains(where: fits) } ?? true
}
