//! One-shot reads and scroll-back. A query is a first load that never goes live.

mod collector;
mod lane;
mod token;

pub(super) use collector::{Ending, Query};
pub(super) use lane::Wish;
