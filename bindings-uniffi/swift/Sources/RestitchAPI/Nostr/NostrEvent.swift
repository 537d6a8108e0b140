import Foundation

/// An event before it is signed.
public struct NostrEventTemplate: Hashable, Codable, Sendable {
  public var kind: Int
  public var content: String
  public var tags: [[String]]
  /// Unix seconds.
  public var createdAt: Int64

  public init(
    kind: Int, content: String = "", tags: [[String]] = [],
    createdAt: Int64 = Int64(Date().timeIntervalSince1970)
  ) {
    self.kind = kind
    self.content = content
    self.tags = tags
    self.createdAt = createdAt
  }

  private enum CodingKeys: String, CodingKey {
    case kind, content, tags
    case createdAt = "created_at"
  }
}

public struct NostrEvent: Identifiable, Hashable, Codable, Sendable {
  public var id: String
  public var pubkey: String
  /// Unix seconds.
  public var createdAt: Int64
  public var kind: Int
  public var tags: [[String]]
  public var content: String
  public var sig: String

  public init(
    id: String, pubkey: String, createdAt: Int64, kind: Int, tags: [[String]], content: String,
    sig: String
  ) {
    self.id = id
    self.pubkey = pubkey
    self.createdAt = createdAt
    self.kind = kind
    self.tags = tags
    self.content = content
    self.sig = sig
  }

  private enum CodingKeys: String, CodingKey {
    case id, pubkey, kind, tags, content, sig
    case createdAt = "created_at"
  }
}

/// A NIP-01 filter. An empty list matches nothing.
public struct NostrFilter: Hashable, Sendable {
  public var ids: [String]?
  public var authors: [String]?
  public var kinds: [Int]?
  /// By tag name, without the `#`: `["p": [pubkey]]`.
  public var tags: [String: [String]]
  public var since: Int64?
  public var until: Int64?
  /// Bounds the first load only.
  public var limit: Int?
  public var search: String?

  public init(
    ids: [String]? = nil, authors: [String]? = nil, kinds: [Int]? = nil,
    tags: [String: [String]] = [:], since: Int64? = nil, until: Int64? = nil, limit: Int? = nil,
    search: String? = nil
  ) {
    self.ids = ids
    self.authors = authors
    self.kinds = kinds
    self.tags = tags
    self.since = since
    self.until = until
    self.limit = limit
    self.search = search
  }
}

extension NostrFilter: Codable {
  /// Any name, since those of tags are the app's own.
  private struct Name: CodingKey {
    let stringValue: String
    var intValue: Int? { nil }

    init(stringValue: String) { self.stringValue = stringValue }
    init?(intValue: Int) { nil }
  }

  public init(from decoder: any Decoder) throws {
    let container = try decoder.container(keyedBy: Name.self)
    func read<Value: Decodable>(_ name: String) throws -> Value? {
      try container.decodeIfPresent(Value.self, forKey: Name(stringValue: name))
    }
    try self.init(
      ids: read("ids"), authors: read("authors"), kinds: read("kinds"), since: read("since"),
      until: read("until"), limit: read("limit"), search: read("search"))
    for name in container.allKeys.map(\.stringValue) where name.hasPrefix("#") {
      tags[String(name.dropFirst())] = try read(name)
    }
  }

  public func encode(to encoder: any Encoder) throws {
    var container = encoder.container(keyedBy: Name.self)
    func write(_ name: String, _ value: (some Encodable)?) throws {
      try container.encodeIfPresent(value, forKey: Name(stringValue: name))
    }
    try write("ids", ids)
    try write("authors", authors)
    try write("kinds", kinds)
    try write("since", since)
    try write("until", until)
    try write("limit", limit)
    try write("search", search)
    for (name, values) in tags { try write("#\(name)", values) }
  }
}

/// Answers AUTH, and signs what `publish` is given unsigned.
public protocol NostrSigner: Sendable {
  func signEvent(_ template: NostrEventTemplate) async throws -> NostrEvent
}
