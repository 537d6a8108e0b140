//! From what a socket delivers to single frames: text, the bytes of an event stream, or a codec's output.

use super::channel::Channel;
use super::channels::Channels;
use super::frames::handle_frame;
use super::inbound::keep_house;
use super::work::Work;
use crate::json::{Indexed, Json, quote};
use crate::protocol::custom::description::Block;

pub(super) fn handle_text(channels: &mut Channels, work: &mut Work, mut message: &str) {
    let framing = &work.setup.wire.framing;
    if !framing.is_textual() {
        return handle_part(channels, work, message);
    }
    while let Some(part) = framing.next_part(&mut message) {
        if !part.trim().is_empty() {
            handle_part(channels, work, &part);
        }
    }
}

/// Something came that may have been an event.
pub(super) fn handle_unreadable(channels: &mut Channels, work: &mut Work, cause: &str) {
    work.bad_frame(cause);
    channels.edit_all(work, Channel::handle_unreadable);
}

fn handle_oversized(channels: &mut Channels, work: &mut Work) {
    work.cx.oversized_frame(&work.setup.server);
    channels.edit_all(work, Channel::handle_unreadable);
}

pub(super) fn handle_block(channels: &mut Channels, work: &mut Work, block: Block) {
    match block {
        Block::Frame(json) => handle_part(channels, work, &json),
        Block::Retry(delay_ms) => work.link().set_asked_delay(delay_ms),
        Block::TooLarge => handle_oversized(channels, work),
    }
}

/// Takes text that should be one or more JSON values.
pub(super) fn handle_part(channels: &mut Channels, work: &mut Work, text: &str) {
    let cause = match Json::parse_all(text) {
        Ok(values) => {
            return values.into_iter().for_each(|value| handle_value(channels, work, &Indexed::new(value)));
        }
        Err(cause) => cause,
    };
    // Plain text, such as `pong`, is matched as the string that it is.
    let (wire, quoted) = (&work.setup.wire, quote(text.trim()));
    let frame = &Indexed::new(Json::parse(&quoted).unwrap_or(Json::NULL));
    let mut tests = [&wire.error.when, &wire.greeting, &wire.caught_up, &wire.end, &wire.reconnect]
        .into_iter()
        .chain(wire.exchanges().map(|it| &it.reply));
    if tests.any(|test| test.spells_out(frame)) {
        handle_frame(channels, work, frame);
    } else if text.len() > work.cx.settings().max_frame_bytes {
        handle_oversized(channels, work);
    } else if keep_house(&mut work.cx, work.setup, work.lane, frame) {
    } else if wire.framing.has_prefixes() || may_be_data(text) {
        handle_unreadable(channels, work, cause);
    } else {
        work.bad_frame(cause);
    }
}

/// Whether it looks like broken JSON or a binary format, and not like words.
fn may_be_data(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
        || text.contains(|it: char| it.is_control() && !it.is_whitespace())
}

fn handle_value(channels: &mut Channels, work: &mut Work, value: &Indexed) {
    match work.setup.wire.framing.unpack(value) {
        Some(frames) => {
            frames.into_iter().for_each(|frame| handle_frame(channels, work, &Indexed::new(frame)))
        }
        None => handle_frame(channels, work, value),
    }
}
