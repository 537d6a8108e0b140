//! What the app can ask of a client.

use crate::api::{ClientRequest, SubId, SubscribeOptions};
use crate::protocol::Protocol;

/// A request to a client that speaks `P`.
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Request<P: Protocol> {
    /// One that is the same in every protocol.
    Client(ClientRequest),
    /// Makes a subscription, with the options of any protocol and those of its own. Answered at once.
    Subscribe { filter: P::Filter, options: SubscribeOptions, own: P::SubscribeOptions },
    /// Changes what a subscription asks for. Answered at once.
    Update { sub: SubId, filter: P::Filter },
    /// One that only this protocol takes.
    Call(P::Call),
}

impl<P: Protocol> From<ClientRequest> for Request<P> {
    fn from(request: ClientRequest) -> Self {
        Self::Client(request)
    }
}
