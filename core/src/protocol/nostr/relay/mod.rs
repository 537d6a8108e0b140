//! One relay's connection: what it allows, what it has shown of itself, and AUTH. Nothing here knows a subscription.

mod auth;
mod clock;
mod condition;
mod connection;
mod counts;
mod info;
mod nip77;
mod notices;
mod pool;
mod sizes;
mod slots;

pub(super) use auth::AuthNews;
pub(super) use condition::Condition;
pub(super) use connection::Relay;
pub(super) use info::InfoFetch;
pub(super) use notices::Doubt;
pub(super) use pool::Relays;
pub(super) use slots::AUDIT_SLOT;

pub(super) use clock::Heard;

pub(super) use counts::CountReply;
