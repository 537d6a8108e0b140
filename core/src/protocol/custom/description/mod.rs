//! The app's description of a wire, checked, and the reading and writing of frames by it.

mod address;
mod cursor_rule;
mod event;
mod event_stream;
mod exchange;
mod framing;
mod heartbeat;
mod matcher;
mod setup;
mod template;
mod wire;

pub(super) use cursor_rule::CursorRule;
pub(super) use event::{Event, EventShape};

pub(super) use event_stream::{Block, EventStream};
pub(super) use exchange::Exchange;
pub(super) use heartbeat::Beat;
pub(super) use setup::Setup;
pub(super) use template::{Template, Values, as_values, position_values};
