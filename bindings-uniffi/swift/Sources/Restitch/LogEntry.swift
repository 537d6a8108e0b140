import Foundation

/// One thing that the client has done. It holds no secret and no event's content.
public struct LogEntry: Equatable, Sendable {
  /// Later releases may add kinds.
  public enum Kind: String, Codable, Sendable { case dial, open, close, request, page, gap, commit }

  /// Its bounds are text, in the protocol's cursor unit.
  public struct Gap: Hashable, Sendable {
    public let from: String?
    public let to: String?
    public let reason: GapReason
    public let suspected: Bool
    public let topic: String?
  }

  public let type: Kind
  public let at: Date
  /// Less any token in its query.
  public let server: String?
  /// For a gap: the subscription's name, if it has one.
  public let subscription: String?
  /// For a request: its kind, such as `REQ` or a call's name.
  public let request: String?
  /// For a request or a page: its id on the wire. For Jetstream, the cursor that is asked for.
  public let id: String?
  /// For a dial, the failures before it. For a page, its events. For a commit, its records.
  public let count: Int?
  public let gap: Gap?
  /// Why a close or a commit was a failure.
  public let error: RestitchError?
}

extension LogEntry: CustomStringConvertible {
  /// One line, with only the fields that it has.
  public var description: String {
    let range = gap.map { "\($0.reason.rawValue) \($0.from ?? "?")..\($0.to ?? "?")" }
    let count = count.map { "count=\($0)" }
    let parts = [
      type.rawValue, server, subscription, request, id, count, range, error?.description,
    ]
    return parts.compactMap { $0 }.joined(separator: " ")
  }
}
