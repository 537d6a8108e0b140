/// Leave a list out to match everything. An empty list matches nothing.
public struct JetstreamFilter: Hashable, Codable, Sendable {
  /// NSIDs, or prefixes such as `app.bsky.feed.*`. They restrict commits only.
  public var collections: [String]?
  public var dids: [String]?
  public var kinds: [JetstreamKind]?
  /// Where a first run starts, in Unix microseconds. The default is now.
  public var cursor: Int64?

  public init(
    collections: [String]? = nil, dids: [String]? = nil, kinds: [JetstreamKind]? = nil,
    cursor: Int64? = nil
  ) {
    self.collections = collections
    self.dids = dids
    self.kinds = kinds
    self.cursor = cursor
  }
}

/// Servers may add kinds.
public struct JetstreamKind: RawRepresentable, Hashable, Codable, Sendable {
  public let rawValue: String

  public init(rawValue: String) { self.rawValue = rawValue }

  public static let commit = Self(rawValue: "commit")
  public static let identity = Self(rawValue: "identity")
  public static let account = Self(rawValue: "account")
  public static let sync = Self(rawValue: "sync")
}

/// The same shape on every wire. The member that `kind` names is present.
public struct JetstreamEvent<Record: Decodable & Sendable>: Decodable, Sendable {
  public struct Commit: Decodable, Sendable {
    public enum Operation: String, Codable, Sendable { case create, update, delete }

    public let operation: Operation
    public let rev: String
    public let collection: String
    public let rkey: String
    /// Nil for a delete.
    public let record: Record?
    public let cid: String?
  }

  public struct Identity: Hashable, Codable, Sendable {
    public let did: String
    public let seq: Int64
    public let time: String
    public let handle: String?
  }

  public struct Account: Hashable, Codable, Sendable {
    public let did: String
    public let seq: Int64
    public let time: String
    public let active: Bool
    public let status: String?
  }

  /// v2 only: the repository diverged, and replacement creates follow.
  public struct Sync: Hashable, Codable, Sendable {
    public let did: String
    public let seq: Int64
    public let time: String
    public let rev: String?
  }

  public let did: String
  /// When the instance saw it, in Unix microseconds.
  public let timeUs: Int64
  /// The instance's sequence number, where it has one.
  public let cursor: Int64?
  public let kind: JetstreamKind
  public let commit: Commit?
  public let identity: Identity?
  public let account: Account?
  public let sync: Sync?

  private enum CodingKeys: String, CodingKey {
    case did, cursor, kind, commit, identity, account, sync
    case timeUs = "time_us"
  }
}

extension JetstreamEvent: Encodable where Record: Encodable {}
extension JetstreamEvent: Equatable where Record: Equatable {}
extension JetstreamEvent.Commit: Encodable where Record: Encodable {}
extension JetstreamEvent.Commit: Equatable where Record: Equatable {}
