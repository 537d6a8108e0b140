//! One-shot reads and scroll-back. A query is a first load that never goes live.

mod collector;
mod token;

pub(super) use collector::Query;
