/// When the signer answers a relay's AUTH challenge, which tells that relay who the user is.
public enum AuthPolicy: String, Codable, Sendable {
  /// Once the relay refuses or would hide something for want of it.
  case onDemand
  /// As soon as the relay sends a challenge.
  case eager
  case never
}

public struct NostrResumeOptions: Hashable, Codable, Sendable {
  /// How far before the start of an outage a missed event may be dated.
  public var horizonSeconds: Int?
  public var backdating: Backdating?

  public init(
    horizonSeconds: Int? = nil, backdating: Backdating? = nil
  ) {
    self.horizonSeconds = horizonSeconds
    self.backdating = backdating
  }

  public enum Backdating: String, Codable, Sendable {
    case cover
    /// Cheaper, and misses events that are dated back during an outage.
    case ignore
  }
}

public struct NostrRepairOptions: Sendable {
  public var source: RepairSource?
  public var pageSize: Int?
  /// For each REQ's EOSE, and each page.
  public var timeoutMs: Int?
  /// Use NIP-77 where a relay has it.
  public var reconcile: Bool?
  /// Reads one page: the newest matches, by `createdAt` descending and then id ascending.
  public var page: (@Sendable (NostrPageRequest) async throws -> [NostrEvent])?

  public init(
    source: RepairSource? = nil, pageSize: Int? = nil, timeoutMs: Int? = nil,
    reconcile: Bool? = nil,
    page: (@Sendable (NostrPageRequest) async throws -> [NostrEvent])? = nil
  ) {
    self.source = source
    self.pageSize = pageSize
    self.timeoutMs = timeoutMs
    self.reconcile = reconcile
    self.page = page
  }
}

public enum RepairSource: String, Codable, Sendable { case req, buzz }

public struct NostrPageRequest: Hashable, Decodable, Sendable {
  public let relay: String
  /// It always has a `limit`.
  public let filter: NostrFilter
  /// If present, read the events older than `until`, and those at `until` with a greater id.
  public let beforeId: String?

  private enum CodingKeys: CodingKey { case relay, filter }

  public init(from decoder: any Decoder) throws {
    let container = try decoder.container(keyedBy: CodingKeys.self)
    relay = try container.decode(String.self, forKey: .relay)
    filter = try container.decode(NostrFilter.self, forKey: .filter)
    beforeId = try container.decode(JSONValue.self, forKey: .filter)["before_id"]?.stringValue
  }
}

/// What each relay allows.
public struct RelayLimits: Hashable, Codable, Sendable {
  public var maxSubscriptions: Int?
  public var maxFilters: Int?
  public var maxFrames: Int?
  public var frameWindowMs: Int?
  /// Fetch each relay's NIP-11 document. Beside a transport of the app's own, only true does.
  public var fetch: Bool?

  public init(
    maxSubscriptions: Int? = nil, maxFilters: Int? = nil, maxFrames: Int? = nil,
    frameWindowMs: Int? = nil, fetch: Bool? = nil
  ) {
    self.maxSubscriptions = maxSubscriptions
    self.maxFilters = maxFilters
    self.maxFrames = maxFrames
    self.frameWindowMs = frameWindowMs
    self.fetch = fetch
  }
}
