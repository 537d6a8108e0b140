//! The sockets of a custom client, and the topics and calls on them.

mod calls;
mod channel;
mod channels;
mod inbound;
mod lane;
mod members;
mod pager;
mod requests;
mod socket;
mod topic_state;
mod work;

pub(super) use calls::Calls;
pub(super) use socket::Socket;
pub(super) use work::Shared;
