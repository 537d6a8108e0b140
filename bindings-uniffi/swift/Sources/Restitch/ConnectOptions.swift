// The options that every protocol shares. Nil means the default, which docs/options.md gives.

import Foundation

public struct ConnectOptions: Sendable {
  /// Where named subscriptions and the outbox live.
  public var store: Store?
  public var retry: RetryOptions?
  public var watchdog: WatchdogOptions?
  public var buffer: BufferOptions?
  public var dialTimeoutMs: Int?
  public var maxFrameBytes: Int?
  /// The most ids that dedupe keeps for one subscription.
  public var maxRememberedIds: Int?
  public var commitIntervalMs: Int?
  /// Journal every named subscription, and the results of writes.
  public var journal: Bool?
  /// How many settled items a journal keeps for `replay()`.
  public var journalKeep: Int?
  /// Asked before each dial. Throw a ``RestitchError`` with the code `refused` to stop for good.
  public var credentials: (@Sendable (CredentialsRequest) async throws -> Credentials)?
  /// Supplies each WebSocket, in place of ``URLSessionTransport``.
  public var transport: (any Transport)?
  /// Detach from a `transport`'s socket on reset and close, and never close it.
  public var leaveOpen: Bool
  /// Hears, in order and on a background queue, the problems that the client carries on from.
  /// Without it, each cause goes once to the system's log.
  public var onError: (@Sendable (RestitchError) -> Void)?
  /// The most writes that may wait for their results.
  public var maxWaitingWrites: Int?
  public var background: BackgroundPolicy
  /// Hears of dials, requests, pages, gaps and commits, on the queue of `onError`.
  public var log: (@Sendable (LogEntry) -> Void)?

  public init(
    store: Store? = nil, retry: RetryOptions? = nil, watchdog: WatchdogOptions? = nil,
    buffer: BufferOptions? = nil, dialTimeoutMs: Int? = nil, maxFrameBytes: Int? = nil,
    maxRememberedIds: Int? = nil, commitIntervalMs: Int? = nil, journal: Bool? = nil,
    journalKeep: Int? = nil,
    credentials: (@Sendable (CredentialsRequest) async throws -> Credentials)? = nil,
    transport: (any Transport)? = nil, leaveOpen: Bool = false,
    onError: (@Sendable (RestitchError) -> Void)? = nil, maxWaitingWrites: Int? = nil,
    background: BackgroundPolicy = .pauseAfter(.seconds(5)),
    log: (@Sendable (LogEntry) -> Void)? = nil
  ) {
    self.store = store
    self.retry = retry
    self.watchdog = watchdog
    self.buffer = buffer
    self.dialTimeoutMs = dialTimeoutMs
    self.maxFrameBytes = maxFrameBytes
    self.maxRememberedIds = maxRememberedIds
    self.commitIntervalMs = commitIntervalMs
    self.journal = journal
    self.journalKeep = journalKeep
    self.credentials = credentials
    self.transport = transport
    self.leaveOpen = leaveOpen
    self.onError = onError
    self.maxWaitingWrites = maxWaitingWrites
    self.background = background
    self.log = log
  }
}

public struct RetryOptions: Hashable, Codable, Sendable {
  public var initialDelayMs: Int?
  public var multiplier: Double?
  public var maxDelayMs: Int?
  /// How far a delay may stray, as a fraction.
  public var jitter: Double?
  /// How many attempts in a row may fail before the server is given up.
  public var maxAttempts: Int?
  /// The window over which clients return after close code 1012 or 1001.
  public var restartSpreadMs: Int?
  /// How long a connection must last to reset the backoff.
  public var stableAfterMs: Int?
  /// Makes every random choice repeatable. For tests: clients with one seed retry in step.
  public var seed: Int?

  public init(
    initialDelayMs: Int? = nil, multiplier: Double? = nil, maxDelayMs: Int? = nil,
    jitter: Double? = nil, maxAttempts: Int? = nil, restartSpreadMs: Int? = nil,
    stableAfterMs: Int? = nil, seed: Int? = nil
  ) {
    self.initialDelayMs = initialDelayMs
    self.multiplier = multiplier
    self.maxDelayMs = maxDelayMs
    self.jitter = jitter
    self.maxAttempts = maxAttempts
    self.restartSpreadMs = restartSpreadMs
    self.stableAfterMs = stableAfterMs
    self.seed = seed
  }
}

public struct WatchdogOptions: Hashable, Codable, Sendable {
  public var probeAfterMs: Int?
  public var probeTimeoutMs: Int?
  /// The limit on silence where there is no probe to send.
  public var silenceMs: Int?

  public init(
    probeAfterMs: Int? = nil, probeTimeoutMs: Int? = nil, silenceMs: Int? = nil
  ) {
    self.probeAfterMs = probeAfterMs
    self.probeTimeoutMs = probeTimeoutMs
    self.silenceMs = silenceMs
  }
}

public struct BufferOptions: Hashable, Codable, Sendable {
  public var maxItems: Int?
  public var maxBytes: Int?
  /// Whether a full buffer may pause a socket that can, instead of closing it.
  public var pauseReads: Bool?

  public init(
    maxItems: Int? = nil, maxBytes: Int? = nil, pauseReads: Bool? = nil
  ) {
    self.maxItems = maxItems
    self.maxBytes = maxBytes
    self.pauseReads = pauseReads
  }
}

public struct CredentialsRequest: Hashable, Codable, Sendable {
  public let server: String
  public let attempt: Int
  public let lastClose: CloseInfo?
}

public struct Credentials: Hashable, Codable, Sendable {
  /// Dialled in place of the configured URL. It never appears in status or errors.
  public var url: String?
  public var headers: [String: String]?
  public var protocols: [String]?
  /// For a custom protocol's templates.
  public var values: [String: JSONValue]?
  /// `credentials` is asked again shortly before.
  public var expiresAt: Date?

  public init(
    url: String? = nil, headers: [String: String]? = nil, protocols: [String]? = nil,
    values: [String: JSONValue]? = nil, expiresAt: Date? = nil
  ) {
    self.url = url
    self.headers = headers
    self.protocols = protocols
    self.values = values
    self.expiresAt = expiresAt
  }
}
