//! Containers that iterate the same way on every run, so that a seed repeats a run exactly.

mod fingerprint;
mod index;
mod table;

pub(crate) use fingerprint::{Fingerprints, fingerprint};
pub(crate) use index::Index;
pub(crate) use table::{IdSet, Table};
