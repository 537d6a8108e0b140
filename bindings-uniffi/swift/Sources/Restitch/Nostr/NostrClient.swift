/// A gap's range is in Unix seconds.
public typealias NostrItem = Item<NostrEvent, Int64>

extension EventItem where Event == NostrEvent {
  /// The relay that sent it first.
  public var relay: String { server }
}

public final class NostrClient: Client, @unchecked Sendable {
  private enum Auth {
    case fixed(AuthPolicy?)
    case chosen(@Sendable (String) async throws -> AuthPolicy)
  }

  private struct AuthRequest: Decodable { let relay: String }

  private let signer: Locked<(any NostrSigner)?>

  public var outbox: Outbox { Outbox(channel: channel) }

  /// Returns at once, without waiting for the network.
  ///
  /// - Parameters:
  ///   - verify: Check every event's id and signature.
  ///   - auth: When the signer answers a relay's AUTH challenge.
  ///   - audit: Milliseconds between checks for events that a healthy connection dropped.
  public static func connect(
    relays: [String], verify: Bool? = nil, signer: (any NostrSigner)? = nil,
    auth: AuthPolicy? = nil, resume: NostrResumeOptions? = nil, repair: NostrRepairOptions? = nil,
    audit: Int? = nil, limits: RelayLimits? = nil, options: ConnectOptions = ConnectOptions()
  ) throws -> NostrClient {
    try NostrClient(relays, verify, signer, .fixed(auth), resume, repair, audit, limits, options)
  }

  /// The same, with an `auth` that chooses the policy for each relay's URL.
  public static func connect(
    relays: [String], verify: Bool? = nil, signer: (any NostrSigner)? = nil,
    auth: @escaping @Sendable (String) async throws -> AuthPolicy,
    resume: NostrResumeOptions? = nil, repair: NostrRepairOptions? = nil, audit: Int? = nil,
    limits: RelayLimits? = nil, options: ConnectOptions = ConnectOptions()
  ) throws -> NostrClient {
    try NostrClient(relays, verify, signer, .chosen(auth), resume, repair, audit, limits, options)
  }

  private init(
    _ relays: [String], _ verify: Bool?, _ signer: (any NostrSigner)?, _ auth: Auth,
    _ resume: NostrResumeOptions?, _ repair: NostrRepairOptions?, _ audit: Int?,
    _ limits: RelayLimits?, _ options: ConnectOptions
  ) throws {
    let current = Locked<(any NostrSigner)?>(signer)
    var functions = ["fetch": Fetch.function(beside: options.transport)]
    functions["sign"] = hostFunction { (template: NostrEventTemplate) in
      guard let signer = current.value else {
        throw RestitchError(.authRequired, "the signer has been removed")
      }
      return try await signer.signEvent(template)
    }
    functions["page"] = repair?.page.map(hostFunction)
    var own: Fields = [
      "relays": relays, "verify": verify, "signer": signer != nil, "resume": resume,
      "repair": repair?.fields, "audit": audit, "limits": limits,
    ]
    switch auth {
    case .fixed(let policy): own = own.adding(["auth": policy])
    case .chosen(let choose):
      own = own.adding(["auth": true])
      functions["auth"] = hostFunction { (asked: AuthRequest) in try await choose(asked.relay) }
    }
    self.signer = current
    super.init(try Channel(.nostr, own: own, options: options, functions: functions))
  }

  /// Replaces the signer, as when the user signs in or out.
  public func setSigner(_ signer: (any NostrSigner)?) throws {
    // The core may ask for a signature before it answers.
    let previous = self.signer.exchange(signer)
    do {
      try channel.call("setSigner", ["signer": signer != nil])
    } catch {
      self.signer.exchange(previous)
      throw error
    }
  }

  /// - Parameters:
  ///   - name: Resume from the store under this name. One consumer at a time can hold it.
  ///   - maxCatchUp: Milliseconds. After a longer outage, skip what is older and report a gap.
  ///   - journal: Store each item until it is acknowledged. Needs a `name`.
  ///   - relays: In place of the client's. Others are dialled for as long as they are needed.
  public func subscribe(
    _ filters: [NostrFilter], name: String? = nil, start: Start? = nil,
    ack: Ack? = nil, maxCatchUp: Int? = nil, journal: Bool? = nil, relays: [String]? = nil,
    catchUp: CatchUp? = nil, keep: Keep? = nil
  ) throws -> NostrSubscription {
    let options = subscribeOptions(name, start, ack, maxCatchUp, journal)
      .adding(["relays": relays, "catchUp": catchUp, "keep": keep])
    return try NostrSubscription(channel, filter: ["filters": filters], options: options)
  }

  /// Reads one page of stored events from every relay.
  public func query(
    _ filters: [NostrFilter], before: QueryBound? = nil, limit: Int? = nil,
    relays: [String]? = nil, timeoutMs: Int? = nil
  ) async throws -> QueryResult {
    let options: Fields = [
      "before": before?.json, "limit": limit, "relays": relays, "timeoutMs": timeoutMs,
    ]
    return try fromJSON(await channel.request("query", ["filters": filters, "options": options]))
  }

  /// Sends a signed event. With `outbox` it is stored first, and sent when a relay is connected,
  /// also after a restart.
  @discardableResult
  public func publish(
    _ event: NostrEvent, relays: [String]? = nil, outbox: Bool? = nil, timeoutMs: Int? = nil
  ) async throws -> PublishResult {
    try await send(event, relays, outbox, timeoutMs)
  }

  /// Has the `signer` sign an event, and sends it.
  @discardableResult
  public func publish(
    _ template: NostrEventTemplate, relays: [String]? = nil, outbox: Bool? = nil,
    timeoutMs: Int? = nil
  ) async throws -> PublishResult {
    try await send(template, relays, outbox, timeoutMs)
  }

  /// The results of publishes that no caller was waiting for: queued, cancelled or cut by a crash.
  public func results(ack: Ack? = nil) throws -> ItemStream<ResultItem<PublishResult>> {
    try .results(of: channel, ack: ack)
  }

  public func addRelay(_ url: String) throws { try channel.call("addRelay", ["url": url]) }
  public func removeRelay(_ url: String) throws { try channel.call("removeRelay", ["url": url]) }

  private func send(
    _ event: some Encodable, _ relays: [String]?, _ outbox: Bool?, _ timeoutMs: Int?
  ) async throws -> PublishResult {
    let options: Fields = ["relays": relays, "outbox": outbox, "timeoutMs": timeoutMs]
    return try fromJSON(await channel.request("publish", ["event": event, "options": options]))
  }
}

public final class NostrSubscription: ItemSubscription<NostrEvent, Int64>, @unchecked Sendable {
  /// Changes what is matched, and keeps the cursor and dedupe.
  public func update(_ filters: [NostrFilter]) throws { try call("update", ["filters": filters]) }

  /// Repairs this subscription before the others.
  public func setForeground(_ foreground: Bool = true) throws {
    try call("setForeground", ["foreground": foreground])
  }
}
