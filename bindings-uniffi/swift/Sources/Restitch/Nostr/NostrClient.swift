internal import RestitchNative

public final class NostrClient: Client, NostrAPI, @unchecked Sendable {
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
    NativeOutbox(channel: channel, readWrite: { try .init($0) }, readResult: { try .init($0) })
      .outbox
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
  ///   - audit: The time between checks for events that a healthy connection dropped.
  public static func connect(
    relays: [String] = [], verify: Bool? = nil, signer: (any NostrSigner)? = nil,
    auth: AuthPolicy? = nil, resume: NostrResumeOptions? = nil, repair: NostrRepairOptions? = nil,
    audit: Duration? = nil, limits: RelayLimits? = nil, options: ConnectOptions = ConnectOptions()
  ) throws -> NostrClient {
    try NostrClient(relays, verify, signer, .fixed(auth), resume, repair, audit, limits, options)
  }

  /// The same, with an `auth` that chooses the policy for each relay's URL.
  public static func connect(
    relays: [String] = [], verify: Bool? = nil, signer: (any NostrSigner)? = nil,
    auth: @escaping @Sendable (String) async throws -> AuthPolicy,
    resume: NostrResumeOptions? = nil, repair: NostrRepairOptions? = nil, audit: Duration? = nil,
    limits: RelayLimits? = nil, options: ConnectOptions = ConnectOptions()
  ) throws -> NostrClient {
    try NostrClient(relays, verify, signer, .chosen(auth), resume, repair, audit, limits, options)
  }

  private init(
    _ relays: [String], _ verify: Bool?, _ signer: (any NostrSigner)?, _ auth: Auth,
    _ resume: NostrResumeOptions?, _ repair: NostrRepairOptions?, _ audit: Duration?,
    _ limits: RelayLimits?, _ options: ConnectOptions
  ) throws {
    let current = Locked<(any NostrSigner)?>(signer)
    let (fetch, page) = (Fetch.function(beside: options.transport), repair?.page)
    let own = NativeNostrOptions(
      relays: relays, verify: verify, hasSigner: signer != nil, auth: auth.native,
      resume: (resume ?? NostrResumeOptions()).native,
      repair: (repair ?? NostrRepairOptions()).native, audit: audit?.milliseconds,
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

  /// Subscribes at once, for one consumer. A screen is better served by `items` or `list`.
  ///
  /// - Parameters:
  ///   - name: Resume from the store under this name. One consumer at a time can hold it.
  ///   - maxCatchUp: After a longer outage, skip what is older and report a gap.
  ///   - journal: Store each item until it is acknowledged. Needs a `name`.
  ///   - relays: In place of the client's. Others are dialled for as long as they are needed.
  ///   - routes: The same, each with a filter that narrows what it is asked for.
  public func subscribe(
    _ filters: [NostrFilter], name: String? = nil, start: Start? = nil,
    ack: Ack? = nil, maxCatchUp: Duration? = nil, journal: Bool? = nil, relays: [String]? = nil,
    routes: [String: NostrFilter]? = nil, catchUp: CatchUp? = nil, keep: Keep? = nil
  ) throws -> NostrSubscription {
    let options = ItemsOptions(
      name: name, maxCatchUp: maxCatchUp, journal: journal, relays: relays, routes: routes,
      catchUp: catchUp, keep: keep)
    return try NostrSubscription(
      channel, filter: .nostr(filters: filters.map(\.native)),
      options: .init(options, start: start, ack: ack))
  }

  public func items(_ filters: [NostrFilter], options: ItemsOptions) -> Items<NostrItem> {
    channel.items(filters, as: .nostr(filters: filters.map(\.native)), options)
  }

  public func query(_ filters: [NostrFilter], options: QueryOptions) async throws -> QueryResult {
    let own = NativeQueryOptions(
      before: options.before?.native, limit: options.limit?.wide,
      timeoutMs: options.timeoutMs?.wide,
      relays: options.relays, routes: options.routes?.native)
    let request = NativeRequest.query(filters: filters.map(\.native), options: own)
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

  public func publish(_ event: NostrEvent, options: PublishOptions) async throws -> PublishResult {
    try await send(.publish(event: toJSON(event, field: "event"), options: options.native))
  }

  public func publish(_ template: NostrEventTemplate, options: PublishOptions) async throws
    -> PublishResult
  {
    try await send(.signAndPublish(template: template.native, options: options.native))
  }

  /// `outbox.results` for one consumer, with `run` and `replay()`.
  public func results(ack: Ack? = nil) throws -> ItemStream<ResultItem<PublishResult>> {
    try .results(of: channel, ack: ack) { try ResultItem($0) }
  }

  public func addRelay(_ url: String) throws { try channel.call(.addRelay(url: url)) }
  public func removeRelay(_ url: String) throws { try channel.call(.removeRelay(url: url)) }

  private func send(_ request: NativeRequest) async throws -> PublishResult {
    try await channel.write(
      request, read: { try PublishResult($0) },
      refusal: { result in
        if result.accepted || result.queued { return nil }
        let answers = result.relays.map { "\($0.relay) \($0.status.rawValue) \($0.message)" }
        return RestitchError(
          .refused, "no relay accepted \(result.event.id): \(answers.joined(separator: "; "))")
      })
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
