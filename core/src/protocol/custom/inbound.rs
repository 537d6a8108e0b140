//! What each frame from the server is: a ping, a reply, an error or an event.

use super::Custom;
use super::channel::Phase;
use super::description::{CatchUp, CursorKind};
use super::event::{Cursor, Event};
use super::head::Promise;
use super::lane::{Awaited, ChannelId, Purpose};
use super::sub::Flow;
use super::template::find;
use super::write::reply_result;
use crate::connection::LinkId;
use crate::error::{Error, ErrorCode};
use crate::json::{Json, quote};
use crate::protocol::Context;

const CLOSE_WAIT_MS: u64 = 1000;

impl Custom {
    pub(super) fn handle_text(&mut self, cx: &mut Context, link: LinkId, text: &str) {
        match Json::parse_all(text) {
            Ok(frames) => frames.into_iter().for_each(|frame| self.handle_json(cx, link, frame)),
            Err(cause) => {
                // Plain text, such as `pong`, is matched as the string that it is.
                let quoted = quote(text.trim());
                let frame = Json::parse(&quoted).unwrap_or(Json::NULL);
                let description = &self.description;
                if description.error.when.spells_out(frame)
                    || description.exchanges().any(|exchange| exchange.reply.spells_out(frame))
                {
                    self.handle_json(cx, link, frame);
                } else if text.len() > cx.settings.max_frame_bytes {
                    cx.oversized_frame(&self.server);
                    self.handle_unreadable(cx, self.channels_on(link));
                } else if !self.handle_housekeeping(cx, link, frame) {
                    cx.bad_frame(&self.server, cause);
                    if text.trim_start().starts_with(['{', '[']) {
                        self.handle_unreadable(cx, self.channels_on(link));
                    }
                }
            }
        }
    }

    /// It may have been any topic's event. A sequence will show whose, and other cursors cannot.
    fn handle_unreadable(&mut self, cx: &mut Context, channels: Vec<ChannelId>) {
        let is_sequence = self.description.cursor.kind == CursorKind::Sequence;
        for id in channels {
            self.each_member(id, |sub, member| {
                let is_shown = is_sequence && sub.catch_up == CatchUp::Cursor;
                let Some(stream) = sub.streams.get(id).filter(|stream| stream.flow == Flow::On && !is_shown)
                else {
                    return;
                };
                let from = stream.place.cursor.clone();
                if cx.subs.get(member).is_some_and(|delivery| delivery.is_full()) {
                    sub.throttle(cx, id);
                } else {
                    sub.gap(cx, id, [from.as_ref(), None], "unreadable");
                }
            });
        }
    }

    fn handle_housekeeping(&self, cx: &mut Context, link: LinkId, frame: Json) -> bool {
        let description = &self.description;
        if let Some((_, pong)) = description.pong.as_ref().filter(|(ping, _)| ping.matches(frame)) {
            self.send_or_fail(cx, link, pong, &[]);
            return true;
        }
        description.ignore.matches(frame)
            || description.ping.as_ref().is_some_and(|ping| ping.reply.matches(frame))
    }

    fn handle_json(&mut self, cx: &mut Context, link: LinkId, frame: Json) {
        // An earlier frame of the same message may have ended the connection.
        if cx.links.get(link).is_none_or(|link| link.open_socket().is_none())
            || self.handle_housekeeping(cx, link, frame)
        {
            return;
        }
        let description = &self.description;
        let is_error = description.error.when.matches(frame);
        let is_marked_event = description.event.when.matches(frame);
        let reply_id = find(frame, &description.reply_id).filter(|_| !is_marked_event);
        let Some(lane) = self.lanes.get(link) else { return };
        let request = match reply_id {
            // A template may put the number inside a string.
            Some(id) => id.to_text().trim_matches(|character: char| !character.is_ascii_digit()).parse().ok(),
            None if is_error => None,
            None => lane.awaited.find(|awaited| {
                self.exchange_for(awaited)
                    .is_some_and(|exchange| exchange.reply.matches_for(frame, awaited.topic.as_deref()))
            }),
        };
        let awaited = request.and_then(|request| self.lanes.get_mut(link)?.awaited.remove(request));
        cx.io.replan |= awaited.is_some() || is_error;
        match awaited {
            _ if is_error => self.handle_error(cx, link, frame, awaited),
            Some(awaited) => self.handle_answer(cx, link, frame, &awaited),
            None if is_marked_event => self.handle_event(cx, link, frame),
            // It answers something that is no longer waited for.
            None if reply_id.is_some()
                || self.description.exchanges().any(|exchange| exchange.reply.matches(frame)) => {}
            None if !self.description.event.when.is_set() => self.handle_event(cx, link, frame),
            None if self.check_frame(cx, frame).is_some() => {}
            None => cx.bad_frame(
                &self.server,
                "nothing in the description matches it; add it to `ignore` if it is expected",
            ),
        }
    }

    /// Reports a frame that is too large or too deep for the app, and returns the error.
    fn check_frame(&self, cx: &mut Context, frame: Json) -> Option<Error> {
        if frame.raw().len() > cx.settings.max_frame_bytes {
            cx.oversized_frame(&self.server);
            return Some(Error::new(ErrorCode::FrameTooLarge, "the answer is larger than maxFrameBytes"));
        }
        let cause = Json::check_depth(frame.raw()).err()?;
        cx.bad_frame(&self.server, cause);
        Some(Error::because(ErrorCode::BadFrame, "the answer was ignored", cause))
    }

    pub(super) fn read_event(&self, cx: &mut Context, frame: Json, data: &Option<String>) -> Event {
        Event::read(&self.description, frame, data, self.check_frame(cx, frame).is_some())
    }

    fn handle_event(&mut self, cx: &mut Context, link: LinkId, frame: Json) {
        let event = self.read_event(cx, frame, &None);
        let owner = self.lanes.get(link).and_then(|lane| lane.owner);
        if event.topic.is_none() && self.description.event.topic.is_some() && owner.is_none() {
            return cx.bad_frame(&self.server, "it has no topic where protocol.event.topic points");
        }
        let data = self.description.event.data.as_deref();
        let lacks_data = event.payload == "null" && data.is_some_and(|data| frame.pointer(data).is_none());
        if lacks_data && !std::mem::replace(&mut self.has_reported_no_data, true) {
            let message = "an event has nothing where protocol.event.data points, and is delivered as null";
            cx.io.report(Error::new(ErrorCode::BadEvent, message).at(&self.server));
        }
        let named = match &event.topic {
            Some(topic) if !self.url.uses("topic") => self.channel_of(link, topic),
            _ => owner,
        };
        for id in [named, self.channel_of(link, "").filter(|all| Some(*all) != named)].into_iter().flatten() {
            self.take_event(cx, id, &event);
        }
        self.apply_pressure(cx, link);
    }

    fn take_event(&mut self, cx: &mut Context, id: ChannelId, event: &Event) {
        let is_ordered = self.description.cursor.kind != CursorKind::Opaque;
        let is_placed = event.cursor.as_ref().is_some_and(|cursor| cursor.rank.is_some() || !is_ordered);
        if !is_placed && self.streams(id).any(|(sub, _)| sub.catch_up == CatchUp::Cursor) {
            cx.bad_frame(
                &self.server,
                "it has no cursor of the described type where protocol.event.cursor points",
            );
            // Without `event.when`, it need not have been an event at all.
            return self
                .handle_unreadable(cx, Vec::from_iter(self.description.event.when.is_set().then_some(id)));
        }
        self.offer(cx, id, event, false);
    }

    fn handle_answer(&mut self, cx: &mut Context, link: LinkId, frame: Json, awaited: &Awaited) {
        let Some(exchange) = self.exchange_for(awaited) else { return };
        let data = exchange
            .data
            .as_deref()
            .map_or(Some(frame), |pointer| frame.pointer(pointer))
            .unwrap_or(Json::NULL);
        if matches!(awaited.purpose, Purpose::Read(_) | Purpose::Write(_))
            && let Some(error) = self.check_frame(cx, frame)
        {
            return self.handle_unanswered(cx, link, awaited, &error);
        }
        match awaited.purpose {
            Purpose::Hello | Purpose::Reauth => {
                let epoch = find(frame, &exchange.epoch).map(|epoch| epoch.raw().to_owned());
                self.channels
                    .values_mut()
                    .filter(|channel| channel.link == link)
                    .for_each(|channel| channel.epoch.clone_from(&epoch));
                self.set_ready(link);
            }
            Purpose::Subscribe(id) => self.handle_subscribed(cx, id, frame),
            Purpose::Refresh(id) => {
                let event = self.read_event(cx, frame, &exchange.data);
                self.handle_refreshed(cx, id, &event);
            }
            Purpose::Read(request) => cx.io.done(request, Ok(reply_result("", Some(data)))),
            Purpose::Write(write) => {
                let result = reply_result(cx.writes.id(write), Some(data));
                cx.writes.finish(&mut cx.io, write, Ok(result));
            }
        }
    }

    fn handle_subscribed(&mut self, cx: &mut Context, id: ChannelId, frame: Json) {
        let Some(exchange) = &self.description.subscribe else { return };
        let rule = &self.description.cursor;
        let head = find(frame, &exchange.head).map(|head| Cursor::read(rule, head));
        let rows = find(frame, &exchange.events).and_then(Json::items).unwrap_or_default();
        let events: Vec<_> = rows.into_iter().map(|row| self.read_event(cx, row, &None)).collect();
        // A topic without a head is empty, so whatever it holds later is new.
        let start = head.clone().or(self.earliest.clone().filter(|_| exchange.head.is_some()));
        let epoch = find(frame, &exchange.epoch);
        let (kind, is_head_described) = (rule.kind, exchange.head.is_some());
        let (is_sequence, could_not_resume) = (kind == CursorKind::Sequence, exchange.gap.matches(frame));
        let could_not_resume = could_not_resume && !self.give_up_sampling(id);
        epoch.inspect(|epoch| self.observe_epoch(cx, id, epoch.raw()));

        let earliest = self.earliest.clone();
        let mut starts_over = false;
        self.each_member(id, |sub, member| {
            let by_cursor = sub.catch_up == CatchUp::Cursor;
            let Some(stream) = sub.streams.get_mut(id).filter(|stream| by_cursor && stream.flow == Flow::On)
            else {
                return;
            };
            let head_rank = head.as_ref().and_then(|head| head.rank);
            let guess = stream.guess.take_if(|guess| guess.is_new() && is_head_described);
            let rises = is_sequence || kind == CursorKind::Number;
            let lowest =
                stream.place.additions.rewound_to.as_ref().map_or(stream.rank(), |cursor| cursor.rank);
            if let Some(guess) = guess {
                let start;
                (start, stream.guess) = guess.start_after(head_rank);
                sub.move_start(cx, id, start);
            } else if rises && stream.place.is_exact && head_rank.is_some() && head_rank < lowest {
                // A cursor that went back is a new epoch by another name.
                sub.start_over(cx, id, earliest.clone());
                starts_over |= earliest.is_some();
            } else if could_not_resume && !is_sequence && stream.is_replaying {
                sub.lose_place(cx, id, None, "cursorTooOld");
            }
            let Some(stream) = sub.streams.get_mut(id) else { return };
            if head.is_some() {
                (stream.head, stream.replay_to) = (head_rank.or(stream.head), head_rank);
                stream.resumed.iter_mut().for_each(|resumed| resumed.to = stream.head);
            }
            let is_owed = |head: &&Cursor| match kind {
                CursorKind::Number => head.rank > stream.rank(),
                // Events that came ahead of this answer may have passed its head.
                CursorKind::Opaque => {
                    !stream.has_live && stream.place.cursor.as_ref().is_some_and(|it| !it.is_same(head))
                }
                CursorKind::Sequence | CursorKind::Time => false,
            };
            let owed = head.as_ref().filter(is_owed).filter(|_| stream.is_replaying && stream.place.is_exact);
            if let Some((promise, head)) = stream.promise.as_mut().zip(head.as_ref()) {
                let verdict = promise.note_head(head, stream.place.cursor.as_ref());
                starts_over |= sub.settle_promise(cx, id, &verdict, earliest.as_ref());
            } else if let Some(head) = owed {
                stream.promise = Some(Promise::new(stream.place.cursor.clone(), head.clone()));
            } else if stream.place.cursor.is_none() && events.is_empty() && start.is_some() {
                (stream.place.cursor, stream.place.is_exact) = (start.clone(), true);
                stream.place.floor = head_rank.filter(|_| rises);
                sub.checkpoint(cx);
                // Without this first cursor, a restart could not ask for what follows it.
                cx.subs.get_mut(member).into_iter().for_each(|sub| sub.store_before_delivering(&mut cx.io));
            }
        });
        if starts_over {
            self.restart(cx, id);
        }
        if self.channels.get(id).is_some_and(|channel| channel.phase == Phase::Asked) {
            self.set_on(cx, id);
            events.iter().for_each(|event| self.take_event(cx, id, event));
        }
    }

    fn handle_error(&mut self, cx: &mut Context, link: LinkId, frame: Json, awaited: Option<Awaited>) {
        let shape = &self.description.error;
        let (is_fatal, is_gap) = (shape.fatal.matches(frame), shape.gap.matches(frame));
        let code = if is_fatal { ErrorCode::Refused } else { ErrorCode::ServerError };
        let error = Error::because(
            code,
            "the server sent an error",
            &find(frame, &shape.message).unwrap_or(frame).to_text(),
        )
        .at(&self.server);
        let named = find(frame, &shape.topic).map(|topic| self.channel_of(link, &topic.to_text()));
        let is_logging_in = self.lanes.get(link).is_some_and(|lane| !lane.is_ready);
        let owner = self.lanes.get(link).and_then(|lane| lane.owner).filter(|_| is_gap);
        match (awaited.map(|awaited| awaited.purpose), named.or(owner.map(Some))) {
            (Some(Purpose::Subscribe(id)), _) | (None, Some(Some(id))) => {
                self.handle_topic_error(cx, id, error, is_gap)
            }
            (Some(Purpose::Refresh(id)), _) => self.skip_refresh(cx, id, &error),
            (Some(Purpose::Read(request)), _) => cx.io.done(request, Err(error)),
            (Some(Purpose::Write(write)), _) => cx.writes.finish(&mut cx.io, write, Err(error)),
            (None, Some(None)) => cx.io.report(error),
            _ if is_fatal => cx.with_link(link, |link, io, _| link.fail(io, error)),
            (None, None) if !is_logging_in => cx.io.report(error),
            _ => {
                // A server may explain itself first, and then close with a fatal code.
                let wait_ms = if self.description.fatal_close_codes.is_empty() { 0 } else { CLOSE_WAIT_MS };
                if let Some(lane) = self.lanes.get_mut(link) {
                    lane.failed_login.get_or_insert((cx.io.deadline(wait_ms), error));
                }
            }
        }
    }

    pub(super) fn handle_topic_error(&mut self, cx: &mut Context, id: ChannelId, error: Error, is_gap: bool) {
        // The server will not show its past, which only a look at its clock had asked for.
        if self.give_up_sampling(id) {
            self.restart(cx, id);
            let is_own_socket = self.topic_per_socket;
            return self
                .channels
                .get_mut(id)
                .into_iter()
                .for_each(|channel| channel.was_subscribed &= is_own_socket);
        }
        if error.code == ErrorCode::Refused {
            return self.each_member(id, |_, member| {
                cx.subs.get_mut(member).into_iter().for_each(|sub| sub.fail(&mut cx.io, error.clone()))
            });
        }
        let Some(channel) = self.channels.get_mut(id) else { return };
        let (was_refused, sent_cursor) = (channel.phase == Phase::Asked, channel.asked.0.is_some());
        let was_stable = channel.phase == Phase::On
            && cx.io.now.monotonic_ms > channel.quiet_at + cx.settings.retry.stable_after_ms;
        channel.failures = if was_stable { 1 } else { channel.failures.saturating_add(1) };
        let failures = channel.failures;
        // Giving a cursor up makes the next request another one.
        channel.failures -= u32::from(is_gap && sent_cursor);
        let delay_ms = if is_gap && sent_cursor { 0 } else { cx.backoff_ms(failures) };
        if is_gap && sent_cursor {
            self.give_up_cursor(cx, id);
        } else {
            cx.io.report(error);
        }
        self.restart(cx, id);
        if let Some(channel) = self.channels.get_mut(id) {
            channel.phase = Phase::Off { at: cx.io.deadline(delay_ms) };
            channel.was_subscribed &= !was_refused || self.topic_per_socket;
        }
    }

    /// The server no longer has the cursor that was sent.
    pub(super) fn give_up_cursor(&mut self, cx: &mut Context, id: ChannelId) {
        if self.give_up_sampling(id) {
            return;
        }
        let Some(channel) = self.channels.get_mut(id) else { return };
        let earliest = self.description.cursor.earliest.as_ref();
        let was_earliest = channel.asked.0.as_ref().map(|cursor| &cursor.json) == earliest;
        if self.description.cursor.kind == CursorKind::Sequence {
            // The first event that comes will show exactly what is missing.
            channel.was_refused = true;
            return;
        }
        let asked = channel.asked.0.as_ref().and_then(|cursor| cursor.rank);
        let next = self.earliest.clone().filter(|_| !was_earliest);
        // The cursor was that of the member furthest behind. The others' may still be good.
        let replaying = self.streams(id).filter(|(_, stream)| stream.is_replaying && stream.flow == Flow::On);
        let refused = replaying.map(|(_, stream)| stream.rank()).min();
        self.each_member(id, |sub, _| {
            let Some(stream) = sub.streams.get_mut(id) else { return };
            let had_overlap = asked.zip(stream.rank()).is_some_and(|(asked, rank)| asked + 1 < rank);
            let may_retry = had_overlap && !std::mem::replace(&mut stream.overlap_was_refused, true);
            if stream.is_replaying && Some(stream.rank()) == refused && !may_retry {
                sub.lose_place(cx, id, next.clone(), "cursorTooOld");
            }
        });
    }
}
