//! Taking each frame to the topic, call or login that it concerns.

use super::channel::Channel;
use super::channels::Channels;
use super::inbound::{Inbound, classify, read_id};
use super::lane::exchange_for;
use super::requests::{Awaited, Purpose};
use super::work::Work;
use super::{errors, login};
use crate::api::{Error, ErrorCode};
use crate::json::{Indexed, Json};
use crate::protocol::custom::description::{Event, EventShape};
use crate::protocol::custom::parts::ChannelId;

/// A longer value is not remembered, since each checkpoint and each resume would carry it.
const LONGEST_REMEMBERED: usize = 4096;

/// Whom a frame is for.
#[derive(Clone, Copy)]
enum Addressees {
    /// A topic, and the subscriptions to everything.
    Some([Option<ChannelId>; 2]),
    /// It names no topic.
    All,
}

impl Addressees {
    fn one(id: Option<ChannelId>) -> Self {
        Self::Some([id, None])
    }

    fn of(channels: &Channels, work: &Work, frame: &Indexed, topic: Option<&str>) -> Self {
        if work.setup.is_per_connection {
            return Self::one(channels.whole());
        } else if let Some(id) = work.setup.wire.subscribe_id.find(frame) {
            return Self::one(read_id(id).and_then(|id| work.lane.route(id)));
        }
        let named = match (topic, channels.owner(work)) {
            (Some(topic), _) if work.lane.is_shared() || !work.setup.dials_topics => channels.of_topic(topic),
            (_, None) => return Self::All,
            (_, owner) => owner,
        };
        Self::Some([named, channels.whole().filter(|whole| Some(*whole) != named)])
    }

    fn edit(self, channels: &mut Channels, work: &mut Work, mut change: impl FnMut(&mut Channel, &mut Work)) {
        match self {
            Self::All => channels.edit_all(work, change),
            Self::Some(ids) => {
                ids.into_iter().flatten().for_each(|id| _ = channels.edit(work, id, &mut change))
            }
        }
    }
}

pub(super) fn handle_frame(channels: &mut Channels, work: &mut Work, frame: &Indexed) {
    // An earlier frame of the same message may have ended the connection.
    if !work.link().is_open() {
        return;
    }
    let (wire, inbound) = (&work.setup.wire, classify(&mut work.cx, work.setup, work.lane, frame));
    let subscribed = match &inbound {
        Inbound::Answer(Awaited { purpose: Purpose::Subscribe(id), .. }) if !work.setup.is_per_connection => {
            Some(*id)
        }
        _ => None,
    };
    let addressees = |channels: &Channels, work: &Work| match subscribed {
        Some(id) => Addressees::one(Some(id)),
        None => Addressees::of(channels, work, frame, wire.topic_in(frame).as_deref()),
    };
    if !wire.remember.is_empty() && !matches!(inbound, Inbound::Error(_)) {
        remember(channels, work, frame, addressees(channels, work));
    }
    let mut has_cursor = false;
    match inbound {
        Inbound::Handled => {}
        Inbound::Greeting => login::handle_greeting(channels, work, frame),
        Inbound::Error(awaited) => {
            return errors::handle_error(channels, work, frame, awaited.map(|it| it.purpose));
        }
        Inbound::Answer(awaited) => handle_answer(channels, work, frame, &awaited),
        Inbound::Event(shape) => has_cursor = handle_events(channels, work, frame, shape),
        Inbound::Unknown if work.setup.check_frame(&mut work.cx, **frame).is_err() => {}
        Inbound::Unknown => {
            work.bad_frame("nothing in the description matches it; add it to `ignore` if it is expected")
        }
    }
    if !has_cursor && wire.mark.0.matches(frame) {
        handle_mark(channels, work, addressees(channels, work), wire.mark.1.find(frame));
    }
    if wire.caught_up.matches(frame) {
        addressees(channels, work).edit(channels, work, Channel::handle_caught_up);
    }
    if wire.end.matches(frame) {
        addressees(channels, work).edit(channels, work, Channel::handle_end);
    }
    if wire.reconnect.matches(frame) {
        errors::handle_reconnect(work);
    }
}

fn remember(channels: &mut Channels, work: &mut Work, frame: &Indexed, addressees: Addressees) {
    for (name, pointer) in &work.setup.wire.remember {
        let Some(value) = pointer.find(frame).map(Json::raw) else { continue };
        if value.len() > LONGEST_REMEMBERED {
            work.bad_frame(&format!(
                "its value for protocol.remember.{name} is longer than {LONGEST_REMEMBERED} bytes"
            ));
            continue;
        }
        if work.setup.is_per_connection || matches!(addressees, Addressees::All) {
            work.lane.trail.remember(name, value);
        }
        addressees.edit(channels, work, |channel, work| channel.remember(work, name, value));
    }
}

fn handle_mark(channels: &mut Channels, work: &mut Work, addressees: Addressees, cursor: Option<Json>) {
    let rule = &work.setup.wire.cursor;
    let mut mark = match cursor.map(|cursor| rule.read(cursor)) {
        Some(mark) if mark.json == "\"\"" => None,
        Some(mark) if rule.fits(&mark) => Some(mark),
        _ => {
            return work
                .bad_frame("it has no cursor of the described type where protocol.mark.cursor points");
        }
    };
    if work.setup.is_per_connection {
        work.lane.trail.set_cursor(work.setup, &mut mark);
    }
    addressees.edit(channels, work, |channel, work| channel.handle_mark(work, mark.as_ref()));
}

/// Returns whether the frame has brought a cursor.
fn handle_events(channels: &mut Channels, work: &mut Work, frame: &Indexed, shape: &EventShape) -> bool {
    let addressees = |channels: &Channels, work: &Work| {
        Addressees::of(channels, work, frame, work.setup.wire.topic_in(frame).as_deref())
    };
    let mut has_cursor = false;
    if !shape.each.is_set() {
        has_cursor = handle_event(channels, work, (frame, frame), shape);
    } else if let Some(items) = shape.each.find(frame).and_then(Json::items) {
        items
            .into_iter()
            .for_each(|it| has_cursor |= handle_event(channels, work, (frame, &Indexed::new(it)), shape));
    } else {
        work.bad_frame("it has no list where protocol.event.each points");
        addressees(channels, work).edit(channels, work, Channel::handle_unreadable);
    }
    if let Some(cursor) = work.setup.wire.cursor.is_per_batch().then(|| shape.cursor.find(frame)).flatten() {
        handle_mark(channels, work, addressees(channels, work), Some(cursor));
        return true;
    }
    has_cursor
}

/// Returns whether the event has a cursor.
fn handle_event(
    channels: &mut Channels,
    work: &mut Work,
    (frame, item): (&Indexed, &Indexed),
    shape: &EventShape,
) -> bool {
    let setup = work.setup;
    let mut event = setup.read_event(&mut work.cx, shape, frame, item);
    if event.payload == "null"
        && !event.is_unreadable
        && shape.data.select(item).is_none()
        && channels.note_lack_of_data()
    {
        let message = "an event has nothing where protocol.event.data points, and is delivered as null";
        work.cx.report(Error::new(ErrorCode::BadEvent, message).at(&setup.server));
    }
    if setup.is_per_connection {
        work.lane.trail.note_event(setup, work.cx.now(), &mut event);
    }
    let has_cursor = event.cursor.is_some();
    if work.lane.standby.is_waiting() {
        work.lane.standby.note_event(work.lane.trail.place().epoch.as_ref(), event);
    } else {
        route_event(channels, work, frame, &event);
    }
    has_cursor
}

fn route_event(channels: &mut Channels, work: &mut Work, frame: &Indexed, event: &Event) {
    let ids = match Addressees::of(channels, work, frame, event.topic.as_deref()) {
        Addressees::Some(ids) => ids,
        Addressees::All if work.setup.wire.subscribe_id.is_set() => {
            return work.bad_frame("it has no id where protocol.subscribeId points");
        }
        Addressees::All if work.setup.wire.has_event_topics() => {
            return work.bad_frame("it has no topic where protocol.event.topic points");
        }
        Addressees::All => [channels.whole(), None],
    };
    for id in ids.into_iter().flatten() {
        if let Some(channel) = channels.get_quietly(id) {
            channel.handle_event(work, event);
        }
    }
    if let Some(sub) = channels.sole_reader(work).filter(|sub| !work.cx.sub(*sub).keeps_latest()) {
        work.cx.slow_down_for(sub, work.lane.link());
    }
}

fn handle_answer(channels: &mut Channels, work: &mut Work, frame: &Indexed, awaited: &Awaited) {
    let Some(exchange) = exchange_for(work.setup, awaited) else { return };
    match awaited.purpose {
        Purpose::Hello | Purpose::Resume => login::handle_answer(channels, work, exchange, frame),
        Purpose::Reauth => {}
        Purpose::Subscribe(id) => {
            channels.edit(work, id, |channel, work| {
                channel.handle_subscribed(work, exchange, frame);
                // The answer may be the snapshot itself.
                if let Some(shape) =
                    work.setup.wire.recognise(frame).filter(|shape| shape.snapshot.matches(frame))
                {
                    let event = work.setup.read_event(&mut work.cx, shape, frame, frame);
                    channel.handle_event(work, &event);
                }
            });
        }
        Purpose::Refresh(id) => {
            let event = work.setup.read_row(&mut work.cx, frame, Some(&exchange.data));
            channels.note_refreshed(id);
            channels.edit(work, id, |channel, work| channel.handle_refreshed(work, Ok(&event)));
        }
        Purpose::Call(caller) => match work.setup.check_frame(&mut work.cx, **frame) {
            Ok(()) => caller.finish(&mut work.cx, Ok(exchange.data.select(frame).or(Some(Json::NULL)))),
            Err(error) => caller.give_up(&mut work.cx, &error),
        },
    }
}
