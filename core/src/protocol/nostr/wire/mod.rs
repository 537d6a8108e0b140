//! Events, filters and messages as they are on the wire.

mod event;
mod message;
mod scope;
mod signer;
mod verify;

pub(super) use event::{Event, GIFT_WRAP, LATEST_TIME, check_time, hex, relay_order, unhex};
pub(super) use message::{Hint, Message, Refusal, ReqId, Unreadable, wire_id, wire_part_id};
pub(super) use scope::Scope;
pub(super) use signer::{SIGN_TIMEOUT_MS, read_signed, sign};
pub(super) use verify::Verification;
