//! Reading one hole page by page from a relay that caps its answers and does not say so.

mod attempts;
mod paging;
mod parts;
mod split;
mod stage;

pub(super) use attempts::Attempts;
pub(super) use paging::{Paging, SMALLEST_PAGE, looks_like_a_cap};
pub(super) use parts::{Parts, Survey};
pub(super) use split::Split;
pub(super) use stage::{Ask, Bottom, PROVING_LIMIT, Stage, Summary, Verdict, WIDE_LIMIT, ids_within};
