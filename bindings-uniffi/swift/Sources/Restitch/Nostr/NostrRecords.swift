// Nostr's types, to and from the core's records.

internal import RestitchNative

extension AuthPolicy {
  var native: NativeAuthPolicy {
    switch self {
    case .onDemand: .onDemand
    case .eager: .eager
    case .never: .never
    }
  }
}

extension NostrResumeOptions.Backdating {
  var native: NativeBackdating {
    switch self {
    case .cover: .cover
    case .ignore: .ignore
    }
  }
}

extension RepairSource {
  var native: NativeRepairSource {
    switch self {
    case .req: .req
    case .buzz: .buzz
    }
  }
}

extension NostrResumeOptions {
  var native: NativeResumeOptions {
    NativeResumeOptions(horizonSeconds: horizonSeconds?.wide, backdating: backdating?.native)
  }
}

extension NostrRepairOptions {
  var native: NativeRepairOptions {
    NativeRepairOptions(
      source: source?.native, hasPage: page != nil, pageSize: pageSize?.wide,
      timeoutMs: timeoutMs?.wide, reconcile: reconcile)
  }
}

extension RelayLimits {
  var native: NativeRelayLimits {
    NativeRelayLimits(
      maxSubscriptions: maxSubscriptions?.wide, maxFilters: maxFilters?.wide,
      maxFrames: maxFrames?.wide, frameWindowMs: frameWindowMs?.wide, fetch: fetch)
  }
}

extension NostrFilter {
  var native: NativeNostrFilter {
    NativeNostrFilter(
      ids: ids, authors: authors, kinds: kinds?.map(\.wide),
      tags: tags.map { NativeTag(name: $0, values: $1) }, since: since?.wide, until: until?.wide,
      limit: limit?.wide, search: search)
  }
}

extension [String: NostrFilter] {
  /// In a fixed order, so that equal routes are no change.
  var native: [NativeRoute] {
    sorted { $0.key < $1.key }.map { NativeRoute(relay: $0.key, filter: $0.value.native) }
  }
}

extension PublishOptions {
  var native: NativePublishOptions {
    NativePublishOptions(relays: relays, timeoutMs: timeoutMs?.wide, outbox: outbox == true)
  }
}

extension QueryBound {
  var native: NativeBefore {
    switch self {
    case .page(let next): .next(next)
    case .time(let seconds): .time(seconds.wide)
    }
  }
}

extension NostrEventTemplate {
  init(_ native: NativeEventTemplate) throws {
    guard let createdAt = native.createdAt else { throw RestitchError.mismatch }
    self.init(
      kind: Int(clamping: native.kind), content: native.content, tags: native.tags,
      createdAt: Int64(clamping: createdAt))
  }

  var native: NativeEventTemplate {
    NativeEventTemplate(kind: kind.wide, createdAt: createdAt.wide, tags: tags, content: content)
  }
}

extension NostrPageRequest {
  init(_ native: NativeNostrPageRequest) throws {
    relay = native.relay
    filter = try fromJSON(native.filter)
    beforeId = try (fromJSON(native.filter) as JSONValue)["before_id"]?.stringValue
  }
}

extension PublishStatus {
  init(_ native: NativePublishStatus) {
    self =
      switch native {
      case .accepted: .accepted
      case .rejected: .rejected
      case .unanswered: .unanswered
      case .unreachable: .unreachable
      case .queued: .queued
      }
  }
}

extension PublishResult {
  init(_ response: NativeResponse) throws {
    guard case .published(let result) = response else { throw RestitchError.mismatch }
    self.init(
      event: try fromJSON(result.event), accepted: result.accepted, queued: result.queued,
      relays: result.relays.map { RelayResult($0) })
  }
}

extension QueryResult {
  init(_ response: NativeResponse) throws {
    guard case .queried(let result) = response else { throw RestitchError.mismatch }
    self.init(
      events: try result.events.map { try fromJSON($0) }, next: result.next,
      complete: result.complete, unreachable: result.unreachable, seenOn: result.seenOn)
  }
}

extension RelayResult {
  init(_ native: NativeRelayResult) {
    self.init(relay: native.relay, status: PublishStatus(native.status), message: native.message)
  }
}

extension WaitingEvent {
  init(_ write: NativeWaitingWrite) throws {
    guard let event = write.event, let relays = write.relays else { throw RestitchError.mismatch }
    self.init(
      id: write.id, queuedAt: Int64(clamping: write.queuedAt), sent: write.sent,
      event: try fromJSON(event), relays: relays.map { RelayResult($0) })
  }
}

extension CountStatus {
  init(_ native: NativeCountStatus) {
    self =
      switch native {
      case .counted: .counted
      case .unsupported: .unsupported
      case .refused: .refused
      case .unanswered: .unanswered
      case .unreachable: .unreachable
      }
  }
}

extension CountResult {
  init(_ response: NativeResponse) throws {
    guard case .counted(let result) = response else { throw RestitchError.mismatch }
    let relays = result.relays.map {
      RelayCount(
        relay: $0.relay, status: CountStatus($0.status), count: $0.count.map { Int(clamping: $0) },
        approximate: $0.approximate, message: $0.message)
    }
    self.init(count: result.count.map { Int(clamping: $0) }, relays: relays)
  }
}
