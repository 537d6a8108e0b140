//! Publishing: an event from the app's call, through the signer, to each relay's answer.

mod attempt;
mod event;
mod publisher;
mod request;
mod send_queue;

pub(super) use attempt::RelayNews;
pub(super) use publisher::Publisher;
pub(super) use request::{Outgoing, Terms};
