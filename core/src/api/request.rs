//! What the app can ask of any client, and the answers.

use super::diagnosis::VersionedStatus;
use serde::Serialize;

use super::custom::CallResult;
use super::error::Result;
use super::ids::{RequestId, SubId};
use super::nostr::{CountResult, PublishResult, QueryResult};
use super::options::{CloseOptions, ConsumeOptions, ResultsOptions};
use super::outbox::OutboxList;
use super::status::Stats;

/// A request that is the same in every protocol.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum ClientRequest {
    /// The figures of one subscription, or of the whole client. Answered at once.
    Stats { sub: Option<SubId> },
    /// A subscription's status. With `after`, it is answered once its version is another, and otherwise at once.
    SubscriptionStatus { sub: SubId, after: Option<u32> },
    /// Answered once a server is connected.
    Connected,
    /// Disconnects. Answered once everything is committed.
    Pause,
    /// Dials at once, also after a failure. Answered at once.
    Resume,
    /// Erases what is stored under a name. Answered once that is committed.
    Forget { name: String },
    /// Gives a subscription its one consumer. Answered at once.
    Consume { sub: SubId, options: ConsumeOptions },
    /// Answered once the subscription's consumer has had everything that the servers had.
    CaughtUp { sub: SubId },
    /// Answered once the subscription's handlers have ended and its position is committed.
    Unsubscribe { sub: SubId, options: CloseOptions },
    /// Makes [`RESULTS`](crate::RESULTS) ready for a consumer. Answered at once.
    OpenResults(ResultsOptions),
    /// Drops the writes that wait in the outbox. Answered once that is committed.
    ClearOutbox,
    /// The writes that wait in the outbox. With `after`, it is answered once their version is another.
    ListOutbox { after: Option<u32> },
    /// Drops one write from the outbox. Answered, once that is committed, with whether it was there.
    CancelWrite { id: String },
    /// Answered with the final result of a write in the outbox.
    AwaitWrite { id: String },
    /// Ends a request that has no answer yet. Answered at once.
    Cancel { request: RequestId },
    /// Answered once every subscription has closed.
    Close(CloseOptions),
}

/// The answer to a request. It serialises as the value that it holds.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Response {
    /// The request has no result.
    Done,
    /// The new subscription.
    Subscribed(SubId),
    /// For [`ClientRequest::Stats`].
    Stats(Stats),
    /// For [`ClientRequest::SubscriptionStatus`].
    Status(VersionedStatus),
    /// For a Nostr publish.
    Published(PublishResult),
    /// For a Nostr query.
    Queried(QueryResult),
    /// For a Nostr count.
    Counted(CountResult),
    /// For [`ClientRequest::ListOutbox`].
    Listed(OutboxList),
    /// For [`ClientRequest::CancelWrite`].
    Found(bool),
    /// For a custom read, write or call.
    Called(CallResult),
}

/// What a request gives at once. `None` means that [`Action::Done`](crate::Action::Done) will answer it.
pub type Immediate = Result<Option<Response>>;
