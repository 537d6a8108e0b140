//! The core's answers to requests.

use super::functions::NativeHeaders;
use std::collections::HashMap;

use restitch_core::custom::CallResult as NativeCallResult;
use restitch_core::json::RawJson;
use restitch_core::nostr::{
    CountResult as NativeCountResult, CountStatus as NativeCountStatus, PublishResult as NativePublishResult,
    PublishStatus as NativePublishStatus, QueryResult as NativeQueryResult, RelayCount as NativeRelayCount,
    RelayResult as NativeRelayResult,
};
use restitch_core::{
    Asked as NativeAsked, Named, OutboxList as NativeOutboxList, Response as NativeResponse, Stats,
    VersionedStatus, WaitingWrite as NativeWaitingWrite,
};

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
    Counted(NativeCountResult),
    Listed(NativeOutboxList),
    Found(bool),
    Status(VersionedStatus),
    Called(NativeCallResult),
    // Only a browser's hooks and tabs ask for these.
    Recalled(NativeHeaders),
    Bytes(Vec<u8>),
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
    unreachable: Vec<String>,
    seen_on: NativeSeenOn,
}

#[uniffi::remote(Record)]
struct NativeCallResult {
    id: String,
    queued: bool,
    reply: Option<RawJson>,
    raw: Option<String>,
}

type NativeSeenOn = Named<Vec<String>>;

uniffi::custom_type!(NativeSeenOn, HashMap<String, Vec<String>>, {
    remote,
    lower: |relays| relays.0.into_iter().collect(),
    try_lift: |relays| Ok(relays.into_iter().collect()),
});

#[uniffi::remote(Record)]
struct NativeCountResult {
    count: Option<u64>,
    relays: Vec<NativeRelayCount>,
}

#[uniffi::remote(Record)]
struct NativeRelayCount {
    relay: String,
    status: NativeCountStatus,
    count: Option<u64>,
    approximate: bool,
    message: String,
}

#[uniffi::remote(Enum)]
enum NativeCountStatus {
    Counted,
    Unsupported,
    Refused,
    Unanswered,
    Unreachable,
}

#[uniffi::remote(Record)]
struct NativeOutboxList {
    version: u32,
    writes: Vec<NativeWaitingWrite>,
}

#[uniffi::remote(Record)]
struct NativeWaitingWrite {
    id: String,
    queued_at: u64,
    sent: bool,
    event: Option<RawJson>,
    relays: Option<Vec<NativeRelayResult>>,
    name: Option<String>,
    values: Option<RawJson>,
}
