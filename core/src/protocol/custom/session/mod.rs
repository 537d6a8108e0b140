//! The sockets of a custom client, and the topics and calls on them.

mod asked;
mod calls;
mod channel;
mod channels;
mod closes;
mod errors;
mod frames;
mod inbound;
mod lane;
mod login;
mod members;
mod messages;
mod pager;
mod requests;
mod socket;
mod standby;
mod topic_state;
mod trail;
mod trial;
mod work;

pub(super) use calls::Calls;
pub(super) use socket::Socket;
pub(super) use work::Shared;
