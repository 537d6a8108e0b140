import Foundation
internal import RestitchNative

/// Whoever keeps a subscription's items until the core starts them.
protocol Holder: AnyObject {
  func hold(_ batch: Data, bodies: [NativeBody], forgetting: Bool)
}

/// What a consumer may do without a native call: start the next events, and queue
/// acknowledgements. The core collects both before it decides anything.
final class Allowance: NativeConsumer {
  private struct State {
    var allowed: UInt32 = 0
    var started: UInt32 = 0
    var acks: [Int64] = []
  }

  private struct Weak { weak var holder: (any Holder)? }

  private let state = Locked(State())
  private let reference = Locked(Weak())

  func setHolder(_ holder: any Holder) { reference.with { $0.holder = holder } }

  /// Whether the item after the last one may start.
  func startNext() -> Bool {
    state.with { state in
      guard state.allowed > 0 else { return false }
      state.allowed -= 1
      state.started += 1
      return true
    }
  }

  /// Returns whether it is the first in the queue, which the core must be told of.
  func queueAck(_ token: Int64) -> Bool {
    state.with { state in
      state.acks.append(token)
      return state.acks.count == 1
    }
  }

  func hold(forgets: Bool, batch: Data, bodies: [NativeBody]) {
    reference.with { $0.holder }?.hold(batch, bodies: bodies, forgetting: forgets)
  }

  func allow(count: UInt32) { state.with { ($0.allowed, $0.started) = (count, 0) } }

  func recall() -> UInt32 {
    state.with { state in
      defer { (state.allowed, state.started) = (0, 0) }
      return state.started
    }
  }

  func takeAcks() -> [Int64] {
    state.with { state in
      defer { state.acks = [] }
      return state.acks
    }
  }
}
