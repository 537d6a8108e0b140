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
    let relays = result.relays.map {
      RelayResult(relay: $0.relay, status: PublishStatus($0.status), message: $0.message)
    }
    self.init(
      event: try fromJSON(result.event), accepted: result.accepted, queued: result.queued,
      relays: relays)
  }
}

extension QueryResult {
  init(_ response: NativeResponse) throws {
    guard case .queried(let result) = response else { throw RestitchError.mismatch }
    self.init(
      events: try result.events.map { try fromJSON($0) }, next: result.next,
      complete: result.complete)
  }
}
