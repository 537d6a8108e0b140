import Foundation
internal import RestitchNative

/// Jetstream's compression.
public struct Zstd: Sendable {
  /// The server's dictionary. The v1 wire needs it, and a v2 server is asked for its own.
  public var dictionary: Data?

  public init(dictionary: Data? = nil) { self.dictionary = dictionary }
}

public final class JetstreamClient: Client, JetstreamAPI, @unchecked Sendable {
  /// `legacy` and `v1` share a path, and are told apart by their frames.
  public enum Wire: String, Codable, Sendable { case legacy, v1, v2 }

  /// Returns at once. Nothing is dialled before a subscription.
  ///
  /// - Parameters:
  ///   - urls: Instances of one stream, tried in turn. A bare host gets the path of `wire`.
  ///   - failoverRewindMs: How far to rewind on another instance, whose clock and order differ.
  ///   - retentionMs: How long the servers keep events. Only used to suspect a gap before any
  ///     event has arrived.
  ///   - compression: Asks for compressed frames.
  public static func connect(
    urls: [String], wire: Wire? = nil, failoverRewindMs: Int? = nil, retentionMs: Int? = nil,
    compression: Zstd? = nil, options: ConnectOptions = ConnectOptions()
  ) throws -> JetstreamClient {
    let own = NativeJetstreamOptions(
      urls: urls, wire: wire?.native, failoverRewindMs: failoverRewindMs?.wide,
      retentionMs: retentionMs?.wide,
      compression: compression.map { NativeZstd(dictionary: $0.dictionary) })
    return JetstreamClient(try Channel(.jetstream(options: own), options: options))
  }

  /// Each subscription has a socket of its own. `record` is the type of a commit's record, and the
  /// other options are those of ``NostrClient``.
  public func subscribe<Record: Decodable & Sendable>(
    _ filter: JetstreamFilter = JetstreamFilter(), record: Record.Type = JSONValue.self,
    name: String? = nil, start: Start? = nil, ack: Ack? = nil,
    maxCatchUp: Duration? = nil, journal: Bool? = nil
  ) throws -> JetstreamSubscription<Record> {
    let options = ItemsOptions(name: name, maxCatchUp: maxCatchUp, journal: journal)
    return try JetstreamSubscription(
      channel, filter: filter.native, options: .init(options, start: start, ack: ack))
  }

  public func items<Record>(_ filter: JetstreamFilter, record: Record.Type, options: ItemsOptions)
    -> Items<JetstreamItem<Record>>
  {
    channel.items(filter, as: filter.native, options)
  }
}

public final class JetstreamSubscription<Record: Decodable & Sendable>:
  ItemSubscription<JetstreamEvent<Record>, Int64>, @unchecked Sendable
{
  /// Changes what is matched, and keeps the cursor and dedupe.
  public func update(_ filter: JetstreamFilter) throws { try update(to: filter.native) }
}

extension JetstreamClient.Wire {
  fileprivate var native: NativeWire {
    switch self {
    case .legacy: .legacy
    case .v1: .v1
    case .v2: .v2
    }
  }
}

extension JetstreamFilter {
  fileprivate var native: NativeFilter {
    .jetstream(
      collections: collections, dids: dids, kinds: kinds?.map(\.rawValue), cursor: cursor?.wide)
  }
}
