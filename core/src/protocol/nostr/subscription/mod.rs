//! What one subscription wants, has had, and has yet to read on each relay. Nothing here sends a frame.

mod audit_schedule;
mod catch_up;
mod crash;
mod cursor;
mod dedupe;
mod earlier;
mod filter;
mod history;
mod lapses;
mod mode;
mod parts;
mod reading;
mod routes;
mod shown;
mod sub;
mod succession;
mod table;
mod track;
mod tracks;

pub(super) use audit_schedule::AUDITED_SECONDS;
pub(super) use filter::Filter;
pub(super) use history::{History, LARGEST_CLOCK_ERROR, Proviso};
pub(super) use mode::{Admission, Mode};
pub(super) use reading::read_checkpoint;
pub(super) use routes::Routes;
pub(super) use sub::Sub;
pub(super) use table::Subs;
pub(super) use track::{Live, Track};
