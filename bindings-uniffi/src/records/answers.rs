//! The core's answers to requests.

use restitch_core::custom::CallResult as NativeCallResult;
use restitch_core::json::RawJson;
use restitch_core::nostr::{
    PublishResult as NativePublishResult, PublishStatus as NativePublishStatus,
    QueryResult as NativeQueryResult, RelayResult as NativeRelayResult,
};
use restitch_core::{Asked as NativeAsked, Response as NativeResponse, Stats};

#[uniffi::remote(Enum)]
enum NativeAsked {
    Answered(NativeResponse),
    Waiting(u32),
}

#[uniffi::remote(Enum)]
enum NativeResponse {
    Done,
    Subscribed(u32),
    Stats(Stats),
    Published(NativePublishResult),
    Queried(NativeQueryResult),
    Called(NativeCallResult),
}

#[uniffi::remote(Record)]
struct NativePublishResult {
    event: RawJson,
    accepted: bool,
    queued: bool,
    relays: Vec<NativeRelayResult>,
}

#[uniffi::remote(Record)]
struct NativeRelayResult {
    relay: String,
    status: NativePublishStatus,
    message: String,
}

#[uniffi::remote(Enum)]
enum NativePublishStatus {
    Accepted,
    Rejected,
    Unanswered,
    Unreachable,
    Queued,
}

#[uniffi::remote(Record)]
struct NativeQueryResult {
    events: Vec<RawJson>,
    next: Option<String>,
    complete: bool,
}

#[uniffi::remote(Record)]
struct NativeCallResult {
    id: String,
    queued: bool,
    reply: Option<RawJson>,
    raw: Option<String>,
}
