//! An item on its way to the app.

use std::sync::Arc;

use crate::api::{Item, Token};
use crate::storage::{Checkpoint, CheckpointStep, checkpoint_text};

/// An item that a consumer has taken.
#[derive(Clone, Debug)]
pub struct Offer {
    /// Names the item in [`Step::Start`](crate::Step::Start) and when it is settled.
    pub token: Token,
    /// 1 the first time that a handler gets it.
    pub attempt: u32,
    /// The item.
    pub item: Arc<Item>,
    pub(super) checkpoint: Arc<Checkpoint>,
    /// That of the item which the consumer took before this one.
    pub(super) previous: Option<Arc<Checkpoint>>,
}

impl Offer {
    /// Whether the app may have seen the item, in this run or an earlier one.
    pub fn redelivered(&self) -> bool {
        self.item.redelivered || self.attempt > 1
    }

    /// Where to resume after this item, as the text that apps keep and pass back as `start`.
    pub fn checkpoint(&self) -> String {
        checkpoint_text(&self.checkpoint.whole())
    }

    /// For a binding that cannot keep the offer: what it needs, beside the steps of the items before,
    /// to get the checkpoint from [`checkpoint_text_of_steps`](crate::checkpoint_text_of_steps).
    pub fn checkpoint_step(&self) -> CheckpointStep {
        self.checkpoint.step_from(self.previous.as_deref())
    }
}
