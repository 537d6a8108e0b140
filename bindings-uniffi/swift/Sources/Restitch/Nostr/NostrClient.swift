internal import RestitchNative

/// A gap's range is in Unix seconds.
public typealias NostrItem = Item<NostrEvent, Int64>

extension EventItem where Event == NostrEvent {
  /// The relay that sent it first.
  public var relay: String { server }
}

public final class NostrClient: Client, @unchecked Sendable {
  private enum Auth: Sendable {
    case fixed(AuthPolicy?)
    case chosen(@Sendable (String) async throws -> AuthPolicy)

    var native: NativeAuth? {
      switch self {
      case .fixed(let policy): policy.map { .policy($0.native) }
      case .chosen: .askTheApp
      }
    }
  }

  private let signer: Locked<(any NostrSigner)?>

  public var outbox: Outbox<WaitingEvent, PublishResult> {
    Outbox(channel: channel, readWrite: { try .init($0) }, readResult: { try .init($0) })
  }

  /// A relay's URL as statuses, items and results spell it. Throws for text that is no relay's URL.
  public static func normalizeUrl(_ url: String) throws -> String {
    try typed { try RestitchNative.normalizeUrl(url: url) }
  }

  /// Returns at once, without waiting for the network.
  ///
  /// - Parameters:
  ///   - verify: Check every event's id and signature.
  ///   - auth: When the signer answers a relay's AUTH challenge.
  ///   - audit: Milliseconds between checks for events that a healthy connection dropped.
  public static func connect(
    relays: [String] = [], verify: Bool? = nil, signer: (any NostrSigner)? = nil,
    auth: AuthPolicy? = nil, resume: NostrResumeOptions? = nil, repair: NostrRepairOptions? = nil,
    audit: Int? = nil, limits: RelayLimits? = nil, options: ConnectOptions = ConnectOptions()
  ) throws -> NostrClient {
    try NostrClient(relays, verify, signer, .fixed(auth), resume, repair, audit, limits, options)
  }

  /// The same, with an `auth` that chooses the policy for each relay's URL.
  public static func connect(
    relays: [String] = [], verify: Bool? = nil, signer: (any NostrSigner)? = nil,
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
    let (fetch, page) = (Fetch.function(beside: options.transport), repair?.page)
    let own = NativeNostrOptions(
      relays: relays, verify: verify, hasSigner: signer != nil, auth: auth.native,
      resume: (resume ?? NostrResumeOptions()).native,
      repair: (repair ?? NostrRepairOptions()).native, audit: audit?.wide,
      limits: (limits ?? RelayLimits()).native)
    let channel = try Channel(.nostr(options: own), options: options) { function in
      switch (function, auth, page) {
      case (.fetch(let request), _, _): return .text(text: try await fetch(request))
      case (.sign(let template), _, _):
        guard let signer = current.value else {
          throw RestitchError(.authRequired, "the signer has been removed")
        }
        let event = try await signer.signEvent(NostrEventTemplate(template))
        return .text(text: try toJSON(event, field: "event"))
      case (.auth(let relay), .chosen(let choose), _):
        return .authPolicy(policy: try await choose(relay).native)
      case (.nostrPage(let request), _, let page?):
        return .text(text: try toJSON(await page(NostrPageRequest(request)), field: "repair.page"))
      default: throw RestitchError.mismatch
      }
    }
    self.signer = current
    super.init(channel)
  }

  /// Replaces the signer, as when the user signs in or out.
  public func setSigner(_ signer: (any NostrSigner)?) throws {
    // The core may ask for a signature before it answers.
    let previous = self.signer.exchange(signer)
    do {
      try channel.call(.setSigner(hasSigner: signer != nil))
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
  ///   - routes: The same, each with a filter that narrows what it is asked for.
  public func subscribe(
    _ filters: [NostrFilter], name: String? = nil, start: Start? = nil,
    ack: Ack? = nil, maxCatchUp: Int? = nil, journal: Bool? = nil, relays: [String]? = nil,
    routes: [String: NostrFilter]? = nil, catchUp: CatchUp? = nil, keep: Keep? = nil
  ) throws -> NostrSubscription {
    let options = subscribeOptions(
      name, start, ack, maxCatchUp, journal, relays: relays, routes: routes?.native,
      catchUp: catchUp, keep: keep)
    return try NostrSubscription(
      channel, filter: .nostr(filters: filters.map(\.native)), options: options)
  }

  /// Reads one page of stored events from every relay.
  public func query(
    _ filters: [NostrFilter], before: QueryBound? = nil, limit: Int? = nil,
    relays: [String]? = nil, routes: [String: NostrFilter]? = nil, timeoutMs: Int? = nil
  ) async throws -> QueryResult {
    let options = NativeQueryOptions(
      before: before?.native, limit: limit?.wide, timeoutMs: timeoutMs?.wide, relays: relays,
      routes: routes?.native)
    let request = NativeRequest.query(filters: filters.map(\.native), options: options)
    return try QueryResult(await channel.request(request))
  }

  /// Asks each relay how many events match, by NIP-45.
  public func count(
    _ filters: [NostrFilter], relays: [String]? = nil, timeoutMs: Int? = nil
  ) async throws -> CountResult {
    let options = NativeCountOptions(timeoutMs: timeoutMs?.wide, relays: relays)
    let request = NativeRequest.count(filters: filters.map(\.native), options: options)
    return try CountResult(await channel.request(request))
  }

  /// Sends a signed event. With `outbox` it is stored first, and sent when a relay is connected,
  /// also after a restart.
  @discardableResult
  public func publish(
    _ event: NostrEvent, relays: [String]? = nil, outbox: Bool? = nil, timeoutMs: Int? = nil
  ) async throws -> PublishResult {
    let json = try toJSON(event, field: "event")
    return try await send(relays, outbox, timeoutMs) { .publish(event: json, options: $0) }
  }

  /// Has the `signer` sign an event, and sends it.
  @discardableResult
  public func publish(
    _ template: NostrEventTemplate, relays: [String]? = nil, outbox: Bool? = nil,
    timeoutMs: Int? = nil
  ) async throws -> PublishResult {
    try await send(relays, outbox, timeoutMs) {
      .signAndPublish(template: template.native, options: $0)
    }
  }

  /// The results of publishes that no caller was waiting for: queued, cancelled or cut by a crash.
  public func results(ack: Ack? = nil) throws -> ItemStream<ResultItem<PublishResult>> {
    try .results(of: channel, ack: ack) { try PublishResult($0) }
  }

  public func addRelay(_ url: String) throws { try channel.call(.addRelay(url: url)) }
  public func removeRelay(_ url: String) throws { try channel.call(.removeRelay(url: url)) }

  private func send(
    _ relays: [String]?, _ outbox: Bool?, _ timeoutMs: Int?,
    request: (NativePublishOptions) -> NativeRequest
  ) async throws -> PublishResult {
    let options = NativePublishOptions(
      relays: relays, timeoutMs: timeoutMs?.wide, outbox: outbox == true)
    return try PublishResult(await channel.request(request(options)))
  }
}

public final class NostrSubscription: ItemSubscription<NostrEvent, Int64>, @unchecked Sendable {
  /// Changes what is matched, and keeps the cursor and dedupe. The relays stay unless you give some.
  public func update(
    _ filters: [NostrFilter], relays: [String]? = nil, routes: [String: NostrFilter]? = nil
  ) throws {
    try channel.call(
      .reroute(
        sub: reader.sub, filters: filters.map(\.native), relays: relays, routes: routes?.native))
  }

  /// Repairs this subscription before the others.
  public func setForeground(_ foreground: Bool = true) throws {
    try channel.call(.setForeground(sub: reader.sub, foreground: foreground))
  }
}
