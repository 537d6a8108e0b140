// The types that every protocol shares, to and from the core's records.

internal import RestitchNative

extension BinaryInteger {
  /// A negative number wraps around, and the core refuses it by its field's name.
  var wide: UInt64 { UInt64(truncatingIfNeeded: self) }
}

extension ConnectOptions {
  var native: NativeConnectOptions {
    NativeConnectOptions(
      retry: (retry ?? RetryOptions()).native,
      watchdog: NativeWatchdogOptions(
        probeAfterMs: watchdog?.probeAfterMs?.wide, probeTimeoutMs: watchdog?.probeTimeoutMs?.wide,
        silenceMs: watchdog?.silenceMs?.wide),
      buffer: NativeBufferOptions(
        maxItems: buffer?.maxItems?.wide, maxBytes: buffer?.maxBytes?.wide,
        pauseReads: buffer?.pauseReads),
      dialTimeoutMs: dialTimeoutMs?.wide, maxFrameBytes: maxFrameBytes?.wide,
      maxRememberedIds: maxRememberedIds?.wide, maxWaitingWrites: maxWaitingWrites?.wide,
      commitIntervalMs: commitIntervalMs?.wide, journal: journal == true,
      journalKeep: journalKeep?.wide, leaveOpen: leaveOpen, hasCredentials: credentials != nil,
      // A fetch shares the session of a `URLSessionTransport`, and would go around any other.
      hasTransport: transport != nil && !(transport is URLSessionTransport),
      logErrors: onError == nil)
  }
}

extension RetryOptions {
  fileprivate var native: NativeRetryOptions {
    NativeRetryOptions(
      initialDelayMs: initialDelayMs?.wide, multiplier: multiplier, maxDelayMs: maxDelayMs?.wide,
      jitter: jitter, maxAttempts: maxAttempts?.wide, restartSpreadMs: restartSpreadMs?.wide,
      stableAfterMs: stableAfterMs?.wide, seed: seed?.wide)
  }
}

/// The labelled arguments are the options that only some protocols have.
func subscribeOptions(
  _ name: String?, _ start: Start?, _ ack: Ack?, _ maxCatchUp: Int?, _ journal: Bool?,
  relays: [String]? = nil, routes: [NativeRoute]? = nil, catchUp: CatchUp? = nil,
  keep: Keep? = nil, cursorJSON: String? = nil, values: [NativeValue] = []
) -> NativeSubscribeOptions {
  NativeSubscribeOptions(
    name: name, start: start?.text, ack: ack?.native, maxCatchUp: maxCatchUp?.wide,
    journal: journal, relays: relays, routes: routes, catchUp: catchUp?.native, keep: keep?.native,
    cursor: cursorJSON, values: values)
}

extension Ack {
  var native: NativeAck {
    switch self {
    case .manual: .manual
    case .onNext: .onNext
    }
  }
}

extension CatchUp {
  var native: NativeCatchUp {
    switch self {
    case .off: .none
    case .cursor: .cursor
    case .refreshLatest: .refreshLatest
    case .snapshot: .snapshot
    }
  }
}

extension Keep {
  var native: NativeKeep {
    switch self {
    case .all: .all
    case .latest: .latest
    }
  }
}

func nativeValues(_ values: [String: any Encodable & Sendable]) throws -> [NativeValue] {
  try values.sorted { $0.key < $1.key }.map { name, value in
    NativeValue(name: name, json: try toJSON(value, field: "values.\(name)"))
  }
}

func nativeHeaders(_ headers: [String: String]) -> [NativeHeader] {
  headers.sorted { $0.key < $1.key }.map { NativeHeader(name: $0, value: $1) }
}

extension [String: String] {
  init(_ headers: [NativeHeader]) {
    self.init(headers.map { ($0.name, $0.value) }) { _, last in last }
  }
}

extension Credentials {
  func native() throws -> NativeCredentials {
    NativeCredentials(
      url: url, headers: nativeHeaders(headers ?? [:]), protocols: protocols ?? [],
      values: try nativeValues(values ?? [:]), expiresAt: expiresAt)
  }
}

extension CredentialsRequest {
  init(_ native: NativeCredentialsRequest) {
    let lastClose = native.lastClose.map {
      CloseInfo(code: Int($0.code), reason: $0.reason, status: $0.status.map(Int.init))
    }
    self.init(server: native.server, attempt: Int(native.attempt), lastClose: lastClose)
  }
}

extension ConnectionState {
  init(_ native: NativeConnectionState) {
    self =
      switch native {
      case .idle: .idle
      case .connecting: .connecting
      case .connected: .connected
      case .reconnecting: .reconnecting
      case .paused: .paused
      case .failed: .failed
      case .closed: .closed
      }
  }
}

extension Source {
  init(_ native: NativeSource) {
    self =
      switch native {
      case .initial: .initial
      case .live: .live
      case .replay: .replay
      case .refresh: .refresh
      case .journal: .journal
      }
  }
}

extension Status {
  init(_ native: NativeStatus) {
    let catchUp = native.catchUp
    self.init(
      state: ConnectionState(native.state), attempt: Int(native.attempt),
      nextRetryAt: native.nextRetryAt.map(Int64.init(clamping:)),
      lastError: native.lastError.map { RestitchError($0) },
      catchUp: CatchUpStatus(
        behind: Int(catchUp.behind), waiting: Int(catchUp.waiting),
        throttled: Int(catchUp.throttled), holes: Int(catchUp.holes)),
      servers: native.servers.map { ServerStatus($0) })
  }
}

extension ServerStatus {
  fileprivate init(_ native: NativeServerStatus) {
    self.init(
      url: native.url, state: ConnectionState(native.state), attempt: Int(native.attempt),
      nextRetryAt: native.nextRetryAt.map(Int64.init(clamping:)),
      lastError: native.lastError.map { RestitchError($0) })
  }
}

extension Stats {
  init(_ native: NativeStats) {
    self.init()
    reconnects = Int(clamping: native.reconnects)
    events = Int(clamping: native.events)
    duplicates = Int(clamping: native.duplicates)
    gaps = Int(clamping: native.gaps)
    pagesRead = Int(clamping: native.pagesRead)
    pagesShared = Int(clamping: native.pagesShared)
    badFrames = Int(clamping: native.badFrames)
    badEvents = Int(clamping: native.badEvents)
    lagMs = Int(clamping: native.lagMs)
    buffered = Int(clamping: native.buffered)
    bufferedBytes = Int(clamping: native.bufferedBytes)
    rememberedIds = Int(clamping: native.rememberedIds)
    lastCommitAt = native.lastCommitAt.map(Int64.init(clamping:))
  }
}
