// The types that every protocol shares, to and from the core's records.

import Foundation
internal import RestitchNative

extension BinaryInteger {
  /// A negative number wraps around, and the core refuses it by its field's name.
  var wide: UInt64 { UInt64(truncatingIfNeeded: self) }
}

extension Duration {
  /// Rounded up, so that a short time does not become none. A negative one wraps around too.
  var milliseconds: UInt64 {
    let milliseconds = (self / .milliseconds(1)).rounded(.awayFromZero)
    return (Int64(exactly: milliseconds) ?? (self < .zero ? -1 : .max)).wide
  }
}

extension Date {
  /// A date that is too far off to hold becomes the nearest that fits.
  fileprivate var unixMilliseconds: Int64 {
    let milliseconds = (timeIntervalSince1970 * 1000).rounded()
    return Int64(exactly: milliseconds) ?? (milliseconds > 0 ? .max : 0)
  }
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
      logErrors: onError == nil, hasLog: log != nil)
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

extension NativeSubscribeOptions {
  init(_ options: ItemsOptions, start: Start?, ack: Ack?) throws {
    self.init(
      name: options.name, start: start?.text, ack: ack?.native,
      maxCatchUp: options.maxCatchUp?.milliseconds, journal: options.journal,
      relays: options.relays, routes: options.routes?.native, catchUp: options.catchUp?.native,
      keep: options.keep?.native,
      cursor: try options.cursor.map { try toJSON($0, field: "cursor") },
      values: try nativeValues(options.values ?? [:]))
  }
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
      values: try nativeValues(values ?? [:]), expiresAt: expiresAt?.unixMilliseconds)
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

extension Status {
  init(_ native: NativeStatus, _ causes: Causes) {
    let catchUp = native.catchUp
    self.init(
      state: ConnectionState(native.state), attempt: Int(native.attempt),
      nextRetryAt: native.nextRetryAt.map(Int64.init(clamping:)),
      lastError: native.lastError.map(causes.error),
      catchUp: CatchUpStatus(
        behind: Int(catchUp.behind), waiting: Int(catchUp.waiting),
        throttled: Int(catchUp.throttled), holes: Int(catchUp.holes)),
      servers: native.servers.map { ServerStatus($0, causes) })
  }
}

extension ServerStatus {
  fileprivate init(_ native: NativeServerStatus, _ causes: Causes) {
    self.init(
      url: native.url, state: ConnectionState(native.state), attempt: Int(native.attempt),
      nextRetryAt: native.nextRetryAt.map(Int64.init(clamping:)),
      lastError: native.lastError.map(causes.error))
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
