//! What each subscription has had of each topic, and what it is still owed. Nothing here sends a frame.

mod absence;
mod batches;
mod book;
mod clock;
mod exchange;
mod guess;
mod held;
mod holes;
mod identity;
mod latest;
mod memory;
mod outflow;
mod position;
mod promise;
mod replay;
mod saver;
mod sequence;
mod standing;
mod stream;
mod subscriber;
mod tail;
mod tally;
mod track;

pub(super) use exchange::{Arrival, Flow, Need, Resume, Subscribed};
pub(super) use outflow::Outflow;
pub(super) use replay::QUIET_MS;
pub(super) use stream::Stream;
pub(super) use subscriber::{Newcomer, Subscriber};
pub(super) use tally::Share;
