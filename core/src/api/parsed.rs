//! Frames that a host parses itself, so that an event's JSON is read once.
//!
//! A dial names the fields that the engine needs. The host passes only those, and keeps the frame for the app.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

/// What the engine needs of each frame. A field is a path of keys, joined by dots.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Fields {
    /// Those that are text.
    pub texts: &'static [&'static str],
    /// Those that are numbers.
    pub numbers: [&'static str; 2],
}

/// The host's own copy of a frame. It is dropped when no item needs it.
pub trait HostFrame: Any + Send + Sync {
    /// The frame as it came, for one that its fields do not explain. It must not call the engine.
    fn text(&self) -> String;
}

/// A frame that stays with the host.
#[derive(Clone)]
pub struct KeptFrame {
    /// The host's copy.
    pub frame: Arc<dyn HostFrame>,
    /// The length of its text, in UTF-16 units or in bytes.
    pub length: usize,
}

impl fmt::Debug for KeptFrame {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("KeptFrame").finish_non_exhaustive()
    }
}

impl PartialEq for KeptFrame {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.frame, &other.frame)
    }
}

impl Eq for KeptFrame {}

/// A text message, as the [`Fields`] of its dial.
#[derive(Debug)]
pub struct ParsedFrame {
    /// Each text, followed by [`ParsedFrame::SEPARATOR`]. One that is missing, or is no text, is empty.
    /// A host may give none at all, and the frame is then read from its text.
    pub texts: String,
    /// One that is missing, or is no number, is NaN.
    pub numbers: [f64; 2],
    /// How many `[` and `{` the text has, which bounds its nesting.
    pub brackets: usize,
    /// The whole of it.
    pub kept: KeptFrame,
}

impl ParsedFrame {
    /// It ends each text.
    pub const SEPARATOR: u8 = 0x1f;
}
