// Most of a firehose is commits, and their envelope costs `JSONDecoder` more than their record.

import Foundation

extension JetstreamEvent: Scannable {
  init?(scanning json: JSONSpan) {
    guard let fields = CommitFields(json), let did = fields.did, let timeUs = fields.timeUs,
      let operation = fields.operation.flatMap(Commit.Operation.init), let rev = fields.rev,
      let collection = fields.collection, let rkey = fields.rkey
    else { return nil }
    var record: Record?
    if let json = fields.record {
      guard let decoded = try? fromJSON(Data(json.bytes)) as Record else { return nil }
      record = decoded
    }
    let commit = Commit(
      operation: operation, rev: rev, collection: collection, rkey: rkey, record: record,
      cid: fields.cid)
    self.init(
      did: did, timeUs: timeUs, cursor: fields.cursor, kind: .commit, commit: commit, identity: nil,
      account: nil, sync: nil)
  }
}

private struct CommitFields {
  var did, operation, rev, collection, rkey, cid: String?
  var timeUs, cursor: Int64?
  var record: JSONSpan?

  init?(_ json: JSONSpan) {
    var kind: String?
    var commit: JSONSpan?
    let isPlain = json.scanMembers { name, value in
      if name.equals("did") { return Self.fill(&did, value.plainString) }
      if name.equals("time_us") { return Self.fill(&timeUs, value.plainInteger) }
      if name.equals("cursor") { return Self.fill(&cursor, value.plainInteger) }
      if name.equals("kind") { return Self.fill(&kind, value.plainString) }
      if name.equals("commit") { return Self.fill(&commit, value) }
      return !name.equals("identity") && !name.equals("account") && !name.equals("sync")
    }
    guard isPlain, kind == JetstreamKind.commit.rawValue, let commit, read(commit) else {
      return nil
    }
  }

  private mutating func read(_ commit: JSONSpan) -> Bool {
    commit.scanMembers { name, value in
      if name.equals("operation") { return Self.fill(&operation, value.plainString) }
      if name.equals("rev") { return Self.fill(&rev, value.plainString) }
      if name.equals("collection") { return Self.fill(&collection, value.plainString) }
      if name.equals("rkey") { return Self.fill(&rkey, value.plainString) }
      if name.equals("cid") { return Self.fill(&cid, value.plainString) }
      if name.equals("record") { return !value.equals("null") && Self.fill(&record, value) }
      return true
    }
  }

  /// False for a value that is not plain, and for a member that comes twice.
  private static func fill<Value>(_ field: inout Value?, _ value: Value?) -> Bool {
    guard field == nil, let value else { return false }
    field = value
    return true
  }
}
