//! The wires that restitch speaks, and what a protocol needs to speak another.
//!
//! A [`Protocol`] is told each [`Event`] that concerns it, and acts through a [`Context`].

#[cfg(feature = "custom")]
mod custom;
#[cfg(feature = "jetstream")]
mod jetstream;
#[cfg(feature = "nostr")]
mod nostr;
mod seam;
mod timestamp;

#[cfg(feature = "custom")]
pub use custom::Custom;
#[cfg(feature = "jetstream")]
pub use jetstream::Jetstream;
#[cfg(feature = "nostr")]
pub use nostr::Nostr;
pub(crate) use seam::Mechanisms;
pub use seam::{Context, Event, Footing, Frame, LinkHandle, Protocol, SubHandle, Usage, WriteHandle};

pub use crate::connection::LinkOptions;
pub use crate::delivery::{Progress, Rewind};
pub use crate::runtime::{LinkId, Part, WriteId};
pub use crate::storage::{Checkpoint, Restored, Stamp};
