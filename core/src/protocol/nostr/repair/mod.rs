//! Reading what a relay has stored: pages for holes, and audits of the last day.
//!
//! Holes that need the same page share it. Each is then a rider of that page.

mod audit;
mod http;
mod page;
mod pages;
mod queue;
mod reconciliation;
mod rider;
mod seat;
mod setback;

pub(super) use audit::Audits;
pub(super) use pages::Pages;
