//! The app's description of a wire, checked, and the reading and writing of frames by it.

mod cursor_rule;
mod event;
mod matcher;
mod setup;
mod template;
mod wire;

pub(super) use cursor_rule::CursorRule;
pub(super) use event::Event;

pub(super) use setup::Setup;
pub(super) use template::{Template, Values};
pub(super) use wire::Exchange;
