//! What is kept in the host's store, and when it is written. See docs/stored-format.md.

mod checkpoint;
mod claim;
mod committer;
mod envelope;
mod failure;
mod ledger;
mod stamp;
pub(crate) mod stored;

pub use checkpoint::{Checkpoint, CheckpointStep, checkpoint_text_of_steps};
pub(crate) use claim::{Claim, Loaded};
pub(crate) use committer::Committer;
pub use envelope::checkpoint_text;
pub(crate) use envelope::{decode, encode, read_checkpoint_text};
pub(crate) use failure::StoreTimeout;
pub use ledger::Restored;
pub(crate) use ledger::{Ledger, Need};
pub use stamp::Stamp;
