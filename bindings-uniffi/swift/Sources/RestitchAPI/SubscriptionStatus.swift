/// How far a subscription has come. Later releases may add phases.
public enum SubscriptionPhase: String, Codable, Sendable {
  /// It is taking its name and reading its position.
  case opening
  /// There is no connection.
  case connecting
  /// There is a connection, and the server has not taken the subscription yet.
  case subscribing
  /// It is reading stored events.
  case catchingUp
  /// It has had everything, and gets new events as they happen.
  case live
  case paused, failed, closed
}

/// What must happen before a subscription can go on. Later releases may add cases.
public enum WaitingFor: String, Codable, Sendable {
  /// Another consumer must let go of its name.
  case lock
  /// The store must load its position.
  case store
  /// A dial must succeed.
  case dial
  /// The signer or `credentials` must answer, or the server accept the login.
  case auth
  /// The server must allow another request.
  case slot
  /// The server must answer a request.
  case answer
  /// The wait after a failed request must pass.
  case retry
  /// The app must read items.
  case consumer
}

/// How a subscription is doing on one server.
public struct SubscriptionServerStatus: Equatable, Codable, Sendable {
  public let url: String
  public let phase: SubscriptionPhase
  public let waitingFor: WaitingFor?
  public let lastError: RestitchError?

  public init(
    url: String, phase: SubscriptionPhase, waitingFor: WaitingFor? = nil,
    lastError: RestitchError? = nil
  ) {
    self.url = url
    self.phase = phase
    self.waitingFor = waitingFor
    self.lastError = lastError
  }
}

/// The top-level fields are those of the subscription's best server.
public struct SubscriptionStatus: Equatable, Codable, Sendable {
  public let phase: SubscriptionPhase
  public let waitingFor: WaitingFor?
  public let lastError: RestitchError?
  public let servers: [SubscriptionServerStatus]

  public init(
    phase: SubscriptionPhase = .opening, waitingFor: WaitingFor? = nil,
    lastError: RestitchError? = nil, servers: [SubscriptionServerStatus] = []
  ) {
    self.phase = phase
    self.waitingFor = waitingFor
    self.lastError = lastError
    self.servers = servers
  }
}
