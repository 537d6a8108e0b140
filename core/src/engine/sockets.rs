//! What a host's news of a socket means for its link, and for the protocol.

use crate::api::Input;
use crate::connection::Link;
use crate::protocol::{Event, Frame};
use crate::runtime::{Io, LinkId};

/// Gives the link an input about its socket, and returns what the protocol must hear of it.
pub(super) fn handle(id: LinkId, link: &mut Link, io: &mut Io, input: Input) -> Option<Event> {
    let event = match input {
        Input::Opened { can_pause, can_ping, .. } => {
            return link.handle_opened(io, can_pause, can_ping).then_some(Event::Opened(id));
        }
        Input::Responded { status, headers, can_pause, .. } if link.is_event_stream() => {
            return link.handle_responded(io, status, headers, can_pause).then_some(Event::Opened(id));
        }
        Input::Binary { bytes, .. } if link.is_event_stream() => {
            return link.handle_body(io, &bytes).then_some(Event::Body(id, bytes));
        }
        Input::NotEncoded { text, cause, .. } => return Some(Event::NotEncoded(id, text, cause)),
        Input::Text { text, .. } => Event::Frame(id, text_frame(io, text)),
        Input::Binary { bytes, .. } => {
            Event::Frame(id, String::from_utf8(bytes).map_or(Frame::Binary, |text| text_frame(io, text)))
        }
        Input::Decoded { frames, .. } => Event::Decoded(id, frames),
        Input::Heartbeat { .. } => {
            link.handle_heartbeat(io);
            return None;
        }
        Input::Closed { close, .. } => {
            link.handle_closed(io, close);
            return None;
        }
        Input::Responded { .. }
        | Input::Timer
        | Input::Signal(_)
        | Input::Reply { .. }
        | Input::NameLost { .. }
        | Input::Checked { .. } => return None,
    };
    link.handle_frame(io).then_some(event)
}

fn text_frame(io: &Io, text: String) -> Frame {
    if text.len() > io.settings().max_frame_bytes { Frame::Oversized(text) } else { Frame::Text(text) }
}
