//! Bluesky's Jetstream: one ordered socket per subscription. docs/jetstream.md has the rules.

mod filter;
mod frame;
mod pace;
mod position;
mod redial;
mod resyncs;
mod silence;
mod stream;
mod strikes;

use std::sync::Arc;

use self::filter::{Filter, endpoint, is_v2};
use self::frame::Message;
use self::position::Position;
use self::redial::{SeqTrust, is_bad_request};
use self::silence::{QUIET_MS, fail_over, handle_silence, watch_for_quiet, watch_for_stall};
use self::stream::{Errand, Stream};
use super::{Context, Frame, Progress, Protocol};
use crate::connection::{Link, LinkId};
use crate::delivery::Subscription;
use crate::error::{Error, ErrorCode, Result};
use crate::io::{Close, SubId};
use crate::json::{Field, Fields, Json};
use crate::storage::Restored;
use crate::table::Table;
use crate::url::append_query;

/// The pause before a stream is read again for a frame that may have been damaged on its way.
const REREAD_MS: u64 = 100;

struct Options {
    urls: Vec<Arc<str>>,
    is_v2: bool,
    rewind_us: u64,
    retention_us: u64,
}

struct Jetstream {
    options: Options,
    streams: Table<Stream>,
    subs_by_link: Table<SubId>,
}

pub(crate) fn build(_cx: &mut Context, mut options: Fields) -> Result<Box<dyn Protocol>> {
    let wants_v2 =
        options.take("wire").choice([("legacy", false), ("v1", false), ("v2", true)])? == Some(true);
    let (listed, mut urls) = (options.take("urls").required()?, Vec::new());
    for field in listed.list() {
        let url = endpoint(&field.url()?, wants_v2).map_err(|problem| field.wrong(problem))?.into();
        if !urls.contains(&url) {
            urls.push(url);
        }
    }
    if urls.is_empty() {
        return Err(listed.wrong("must name at least one server"));
    }
    let rewind_us = options.take("failoverRewindMs").millis(0, 10_000)? * 1000;
    let retention_us = options.take("retentionMs").millis(1, 24 * 3_600_000)? * 1000;
    options.finish()?;
    let (streams, subs_by_link) = Default::default();
    Ok(Box::new(Jetstream {
        options: Options { urls, is_v2: wants_v2, rewind_us, retention_us },
        streams,
        subs_by_link,
    }))
}

impl Jetstream {
    fn on(&mut self, link: LinkId) -> Option<(&mut Stream, &Options)> {
        Some((self.streams.get_mut(*self.subs_by_link.get(link)?)?, &self.options))
    }

    fn disconnect(&mut self, cx: &mut Context, id: SubId) {
        if let Some(link) = self.streams.get_mut(id).and_then(|stream| stream.link.take()) {
            self.subs_by_link.remove(link);
            cx.remove_link(link);
        }
    }

    /// Gives a subscription the socket that its filter needs.
    fn connect(&mut self, cx: &mut Context, id: SubId) {
        let (Some(stream), Some(sub)) = (self.streams.get_mut(id), cx.subs.get_mut(id)) else { return };
        sub.set_behind();
        if stream.filter.matches_nothing {
            sub.push_caught_up(&mut cx.io, &[], &[]);
            self.disconnect(cx, id);
        } else if let Some(link) = stream.link {
            cx.with_link(link, |link, io, _| link.cycle(io));
        } else {
            let link = cx.add_link(self.options.urls[stream.server].clone());
            stream.link = Some(link);
            self.subs_by_link.insert(link, id);
        }
    }

    /// Reads the stream again from the last acknowledgement, in case the frame was damaged on its way.
    fn quarantine(&mut self, cx: &mut Context, link: LinkId, frame: &str, cause: Option<&str>) {
        let Some((stream, options)) = self.on(link) else { return };
        match cause {
            Some(cause) => cx.bad_frame(&options.urls[stream.server], cause),
            None => cx.oversized_frame(&options.urls[stream.server]),
        }
        if !stream.strike(cx, options, frame, cause.is_none()) {
            return;
        }
        match cx.subs.get_mut(stream.sub).filter(|sub| sub.refetches) {
            Some(sub) => sub.halt(&mut cx.io, REREAD_MS),
            None => cx.with_link(link, |link, io, _| link.cycle_after(io, REREAD_MS)),
        }
    }
}

impl Protocol for Jetstream {
    fn subscribe(
        &mut self,
        cx: &mut Context,
        id: SubId,
        sub: &mut Subscription,
        filter: &Field,
        options: Fields,
    ) -> Result<()> {
        let filter = Filter::read(filter, &self.options.urls)?;
        options.finish()?;
        sub.refetches = !sub.is_journalled();
        self.streams.insert(id, Stream::new(cx, &self.options, id, filter));
        Ok(())
    }

    fn check_checkpoint(&self, checkpoint: &[u8]) -> Result<()> {
        Position::read(checkpoint).map(drop)
    }

    fn start(&mut self, cx: &mut Context, id: SubId, restored: &Restored) -> Result<()> {
        self.streams.get_mut(id).map_or(Ok(()), |stream| stream.restore(cx, &self.options, restored))?;
        self.connect(cx, id);
        Ok(())
    }

    fn update(&mut self, cx: &mut Context, id: SubId, filter: &Field) -> Result<()> {
        let filter = Filter::read(filter, &self.options.urls)?;
        let Some(stream) = self.streams.get_mut(id) else { return Ok(()) };
        if stream.set_filter(filter) && cx.subs.get(id).is_some_and(Subscription::is_open) {
            self.connect(cx, id);
        }
        Ok(())
    }

    fn stop(&mut self, cx: &mut Context, id: SubId) {
        if let Some(stream) = self.streams.get_mut(id)
            && let Some(link) =
                stream.link.and_then(|link| cx.links.get(link)).filter(|link| link.open_socket().is_some())
        {
            stream.note_quiet(cx, &self.options, link.last_heard().monotonic_ms, None);
        }
        self.disconnect(cx, id);
        self.streams.remove(id);
    }

    fn progress(&self, cx: &Context, id: SubId) -> Progress {
        let stream = self.streams.get(id);
        let link = stream.and_then(|stream| cx.links.get(stream.link?));
        Progress {
            throttled: link.is_some_and(|link| link.is_throttled()),
            remembered_ids: stream.map_or(0, |stream| stream.seen.len()),
            reconnects: link.map_or(0, |link| link.connections.saturating_sub(1)),
            ..Progress::default()
        }
    }

    fn target(&mut self, cx: &mut Context, link: LinkId) -> Result<String> {
        let (stream, options) = self.on(link).ok_or_else(Error::closed)?;
        let endpoint = match cx.links.get(link).and_then(|link| link.credentials.url.as_ref()) {
            Some(url) => {
                endpoint(url, options.is_v2).map_err(|problem| Error::invalid("credentials.url", problem))?
            }
            None => options.urls[stream.server].to_string(),
        };
        let cursor = stream.plan(cx, options, is_v2(&endpoint));
        let is_sounding = matches!(stream.session.errand, Some(Errand::Sound { .. }));
        let (mut url, hello) = if is_sounding { (endpoint, None) } else { stream.filter.url(&endpoint) };
        if let Some(cursor) = cursor {
            append_query(&mut url, "cursor", &cursor.to_string());
        }
        stream.session.hello = hello;
        Ok(url)
    }

    fn has_probe(&self) -> bool {
        false
    }

    fn handle_opened(&mut self, cx: &mut Context, link: LinkId) {
        let Some((stream, _)) = self.on(link) else { return };
        if stream.session.errand == Some(Errand::Check) {
            stream.seq_trust = SeqTrust::LastTry;
            return cx.with_link(link, |link, io, _| link.cycle(io));
        }
        stream.session.hello.take().into_iter().for_each(|hello| cx.send(link, hello));
        (stream.session.heard_at, stream.session.quiet) =
            (cx.io.now.monotonic_ms, (cx.io.deadline(QUIET_MS), 0));
        stream.session.can_ping = cx.links.get(link).is_some_and(Link::can_probe);
        stream.has_been_accepted = true;
        cx.with_link(link, |link, _, _| link.restored = true);
        if stream.session.is_live {
            stream.go_live(cx);
        }
    }

    fn handle_frame(&mut self, cx: &mut Context, link: LinkId, frame: Frame) {
        let (text, is_oversized) = match frame {
            Frame::Text(text) => (text, false),
            Frame::Oversized(text) => (text, true),
            Frame::Binary => return self.quarantine(cx, link, "", Some("it is binary")),
        };
        let Some((stream, options)) = self.on(link) else { return };
        let server = &options.urls[stream.server];
        stream.session.heard_at = cx.io.now.monotonic_ms;
        match Message::read(&text) {
            Ok(Message::Event(mut event)) => {
                let depth = Json::check_depth(&text);
                event.is_unreadable = is_oversized || depth.is_err();
                match depth {
                    _ if is_oversized => cx.oversized_frame(server),
                    Err(cause) => cx.bad_frame(server, cause),
                    Ok(()) => {}
                }
                // The first frame may be what a look for silence was waiting for.
                cx.io.replan |= !std::mem::replace(&mut stream.session.has_frames, true);
                stream.session.quiet.1 = 0;
                if !stream.accept(cx, options, event, text) {
                    return cx.with_link(link, |link, io, _| link.cycle(io));
                }
            }
            _ if is_oversized => return self.quarantine(cx, link, &text, None),
            Ok(Message::Outdated) => (stream.session.was_told_outdated, cx.io.replan) = (true, true),
            Ok(Message::Error(name)) => cx
                .io
                .report(Error::because(ErrorCode::ServerError, "the server sent an error", &name).at(server)),
            Ok(Message::Unknown) => cx.bad_frame(server, "its type is unknown"),
            Err(cause) => return self.quarantine(cx, link, &text, Some(cause)),
        }
        if let Some((link, sub)) = cx.links.get_mut(link).zip(cx.subs.get(stream.sub)) {
            link.apply_pressure(&mut cx.io, sub.is_nearly_full(), sub.is_full());
        }
    }

    fn handle_down(&mut self, cx: &mut Context, id: LinkId, failure: Option<&Close>) {
        let Some((stream, options)) = self.on(id) else { return };
        let Some(link) = cx.links.get(id) else { return };
        let (now, is_silence) = (cx.io.now, link.went_silent() || stream.session.has_stalled);
        let (heard_at, is_blocked) = (link.last_heard().monotonic_ms, link.is_blocked_by_a_frame());
        if stream.session.is_live {
            stream.live_until_us = now.unix_micros();
        }
        match is_silence {
            true => stream.note_quiet(cx, options, stream.session.heard_at, None),
            false => stream.note_quiet(
                cx,
                options,
                heard_at,
                (!stream.session.can_ping).then_some(now.monotonic_ms),
            ),
        }
        if is_blocked && failure.is_some() && stream.session.errand.is_none() {
            stream.skip_blocking_frame(cx, options);
        }
        let Some((link, sub)) = cx.links.get_mut(id).zip(cx.subs.get_mut(stream.sub)) else { return };
        let refusals = std::mem::take(&mut stream.refusals);
        if is_silence {
            return handle_silence(stream, options, link, now);
        }
        sub.set_behind();
        let Some(close) = failure.filter(|close| !stream.session.has_frames && !close.is_oversized_frame())
        else {
            return;
        };
        match stream.session.errand {
            Some(Errand::Check) => stream.seq_trust = SeqTrust::Trusted,
            Some(Errand::Sound { .. }) if close.status.is_some() || link.attempt > 3 => {
                stream.give_up_sounding()
            }
            _ => {}
        }
        if stream.session.by_seq && stream.seq_trust.note_failure(close, link.attempt) {
            // A time cursor is never refused: the server starts later, and says so.
            return link.hurry(&mut cx.io);
        }
        if is_bad_request(close) && !stream.has_been_accepted {
            // One refusal may be a proxy's.
            stream.refusals = refusals + 1;
            if stream.refusals == 2 * options.urls.len() {
                let what = "the server refused the subscription";
                return link.fail(&mut cx.io, Error::because(ErrorCode::Refused, what, &close.reason));
            }
        }
        fail_over(stream, options, link, now);
    }

    fn handle_failed(&mut self, cx: &mut Context, link: LinkId, error: &Error) {
        if let Some(sub) = self.subs_by_link.get(link).and_then(|sub| cx.subs.get_mut(*sub)) {
            sub.fail(&mut cx.io, error.clone());
        }
    }

    fn tick(&mut self, cx: &mut Context) {
        for stream in self.streams.values_mut() {
            let Some(sub) = cx.subs.get_mut(stream.sub) else { continue };
            let link = stream.link.and_then(|link| cx.links.get_mut(link));
            let Some(link) = link else {
                if let Some(rewind) = sub.poll_rewind(&mut cx.io) {
                    stream.rewind(&rewind);
                    sub.push_caught_up(&mut cx.io, &[], &[]);
                }
                continue;
            };
            if sub.refetches && sub.is_halted() {
                link.suspend(&mut cx.io);
                sub.poll_rewind(&mut cx.io).inspect(|rewind| stream.rewind(rewind));
            } else if link.is_throttled() {
                (stream.session.quiet.1, stream.session.pace) = Default::default();
                stream.session.heard_at = cx.io.now.monotonic_ms;
                if sub.wants_more() {
                    link.unsuspend(&mut cx.io);
                }
            } else if let Some(id) = stream.link.filter(|_| link.open_socket().is_some()) {
                stream.expire_unplaced(cx, &self.options);
                watch_for_quiet(stream, &self.options, cx, id);
                watch_for_stall(stream, &self.options, cx, id);
            }
        }
    }
}
