// A subscription's status and the log's entries, from the core's records.

import Foundation
internal import RestitchNative

extension SubscriptionPhase {
  fileprivate init(_ native: NativePhase) {
    self =
      switch native {
      case .opening: .opening
      case .connecting: .connecting
      case .subscribing: .subscribing
      case .catchingUp: .catchingUp
      case .live: .live
      case .paused: .paused
      case .failed: .failed
      case .closed: .closed
      }
  }
}

extension WaitingFor {
  fileprivate init(_ native: NativeWaitingFor) {
    self =
      switch native {
      case .lock: .lock
      case .store: .store
      case .dial: .dial
      case .auth: .auth
      case .slot: .slot
      case .answer: .answer
      case .retry: .retry
      case .consumer: .consumer
      }
  }
}

extension SubscriptionStatus {
  init(_ native: NativeSubscriptionStatus, _ causes: Causes) {
    let servers = native.servers.map { server in
      SubscriptionServerStatus(
        url: server.url, phase: SubscriptionPhase(server.phase),
        waitingFor: server.waitingFor.map { WaitingFor($0) },
        lastError: server.lastError.map(causes.error))
    }
    self.init(
      phase: SubscriptionPhase(native.phase), waitingFor: native.waitingFor.map { WaitingFor($0) },
      lastError: native.lastError.map(causes.error), servers: servers)
  }
}

extension LogEntry.Kind {
  fileprivate init(_ native: NativeLogKind) {
    self =
      switch native {
      case .dial: .dial
      case .open: .open
      case .close: .close
      case .request: .request
      case .page: .page
      case .gap: .gap
      case .commit: .commit
      }
  }
}

extension LogEntry {
  /// Its error has no cause, since that is not restitch's own text and a log gets passed on.
  init(_ native: NativeLogEntry) {
    let gap = native.gap.map {
      Gap(
        from: $0.from, to: $0.to, reason: GapReason(rawValue: $0.reason), suspected: $0.suspected,
        topic: $0.topic)
    }
    self.init(
      type: Kind(native.kind), at: Date(timeIntervalSince1970: Double(native.at) / 1000),
      server: native.server, subscription: native.subscription, request: native.request,
      id: native.id, count: native.count.map { Int(clamping: $0) }, gap: gap,
      error: native.fault.map { RestitchError($0) })
  }
}
