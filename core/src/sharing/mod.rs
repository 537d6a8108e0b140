//! Subscriptions that one engine reads for others. [`Share`](crate::Share) lists the steps.
//!
//! A member always knows the exact position after all that it has been given, as a journal does. So any
//! hub can go on from there, and a hub keeps nothing that its end could lose.

mod hub;
mod member;
mod reader;
mod source;
mod wire;

pub(crate) use hub::Hub;
pub(crate) use member::Member;
