//! The subscriptions that share one topic on one socket.

use super::lane::REFUSALS;
use super::work::Work;
use crate::api::SubId;
use crate::api::{CatchUp, Error, ErrorCode};
use crate::collections::Table;
use crate::json::quote;
use crate::protocol::custom::description::{Event, Setup};
use crate::protocol::custom::parts::ChannelId;
use crate::protocol::custom::recovery::{Arrival, Flow, Need, Newcomer, Outflow, Resume, Share, Stream};

pub(super) struct Members {
    channel: ChannelId,
    topic: String,
    streams: Table<Stream>,
}

impl Members {
    pub fn new(channel: ChannelId, topic: &str) -> Self {
        Self { channel, topic: topic.to_owned(), streams: Table::default() }
    }

    pub fn topic(&self) -> &str {
        &self.topic
    }

    pub fn channel(&self) -> ChannelId {
        self.channel
    }

    /// Whether one subscribe can serve the newcomer too.
    pub fn can_take(&self, setup: &Setup, Newcomer { place, catch_up, .. }: &Newcomer) -> bool {
        let is_elsewhere = |stream: &Stream| {
            let own = stream.place();
            (own.has_run || own.cursor.is_some())
                && (own.epoch != place.epoch || own.notes.remembered != place.notes.remembered)
        };
        match catch_up {
            // The snapshot that it needs would interrupt the others.
            CatchUp::Snapshot => false,
            // Opaque cursors cannot be compared, so there is no earliest one for two subscriptions to share.
            CatchUp::Cursor if setup.wire.cursor.is_opaque() && !setup.counts_cursors() => false,
            CatchUp::Cursor if setup.resumes_at_login && place.cursor.is_some() => !self.any(is_elsewhere),
            _ => true,
        }
    }

    pub fn add(&mut self, work: &mut Work, id: SubId, newcomer: Newcomer) {
        let Some(sub) = work.subs.get_mut(id) else { return };
        sub.join(&mut work.cx, self.channel, &newcomer);
        let mut out = Outflow::new(work.cx.reborrow(), work.setup, sub, self.channel, &self.topic);
        self.streams.insert(id, Stream::new(&mut out, newcomer));
    }

    pub fn remove(&mut self, work: &mut Work, id: SubId) {
        self.streams.remove(id);
        if let Some(sub) = work.subs.get_mut(id) {
            sub.leave(&mut work.cx, self.channel);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.streams.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (SubId, &Stream)> {
        self.streams.iter()
    }

    pub fn any(&self, test: impl Fn(&Stream) -> bool) -> bool {
        self.streams.values().any(test)
    }

    /// Acts on each in turn, until one has a need. Returns that, and whose it is.
    pub fn first_need(
        &mut self,
        work: &mut Work,
        act: &mut dyn FnMut(&mut Stream, &mut Outflow) -> Need,
    ) -> Option<(SubId, Need)> {
        self.streams.iter_mut().find_map(|(id, stream)| {
            let sub = work.subs.get_mut(id)?;
            let need = act(
                stream,
                &mut Outflow::new(work.cx.reborrow(), work.setup, sub, self.channel, &self.topic),
            );
            sub.note_place(self.channel, stream.place());
            (need != Need::Nothing).then_some((id, need))
        })
    }

    pub fn each(&mut self, work: &mut Work, mut act: impl FnMut(&mut Stream, &mut Outflow)) {
        self.first_need(work, &mut |stream, out| {
            act(stream, out);
            Need::Nothing
        });
    }

    /// Acts on all. Returns whether any needs the topic subscribed again.
    pub fn any_restarts(
        &mut self,
        work: &mut Work,
        mut act: impl FnMut(&mut Stream, &mut Outflow) -> Need,
    ) -> bool {
        let mut must_restart = false;
        self.each(work, |stream, out| must_restart |= act(stream, out) == Need::Restart);
        must_restart
    }

    /// Whether they follow a whole connection, whose topics are subscribed by other channels.
    pub fn is_frameless(&self, setup: &Setup) -> bool {
        setup.is_per_connection && self.topic.is_empty() && setup.wire.subscribes_by_name()
    }

    /// Frames of an earlier subscribe would be taken for the replay's. Only their id shows that, or a sequence
    /// with a reply that marks where they end.
    pub fn need_new_socket(&self, setup: &Setup, was_subscribed: bool) -> bool {
        let (wire, resumes) = (&setup.wire, self.any(Stream::resumes));
        let is_told_apart =
            wire.subscribe_id.is_set() || wire.cursor.is_sequence() && setup.confirms_subscribes();
        let needs_snapshot = wire.has_snapshot_frames() && self.any(Stream::by_snapshot);
        let is_unsafe =
            if wire.unsubscribe.is_some() { resumes && !is_told_apart } else { resumes || needs_snapshot };
        setup.resumes_at_login && resumes || was_subscribed && (setup.has_socket_per_topic || is_unsafe)
    }

    /// Lets in every member that has room, for a new subscribe if there is a `resume`.
    pub fn let_in(&mut self, work: &mut Work, resume: Option<Resume>, sets_behind: bool) {
        self.each(work, |stream, out| {
            if stream.let_in(out, resume.is_some()) && sets_behind {
                out.set_behind();
            }
            resume.inspect(|resume| stream.note_request(out, *resume));
        });
    }

    /// Counts one member's page for all whose hole begins at the same place.
    pub fn count_page(&mut self, work: &mut Work, reader: SubId, hole: (u128, u128)) {
        self.each(work, |stream, out| {
            if stream.hole(out).is_some_and(|own| own.0 == hole.0) {
                out.count_page(reader);
            }
        });
    }

    pub fn handle_refreshed(&mut self, work: &mut Work, value: Result<&Event, &Error>) {
        if let Err(cause) = value {
            let what = ["could not refresh ", &quote(&self.topic)].concat();
            work.cx.report(
                Error::because(ErrorCode::RepairFailed, &what, &cause.message).at(&work.setup.server),
            );
        }
        self.each(work, |stream, out| stream.handle_refreshed(out, value.ok()));
    }

    pub fn step_out(&mut self, work: &mut Work) {
        let now = work.cx.now();
        self.each(work, |stream, _| stream.step_out(now));
    }

    /// Hands an event to every member that is taking them. Returns whether the topic must be subscribed again.
    /// `is_in_doubt` says that it may belong to an earlier subscribe.
    pub fn offer(&mut self, work: &mut Work, event: &Event, arrival: Arrival, is_in_doubt: bool) -> bool {
        let (rule, now) = (&work.setup.wire.cursor, work.cx.now());
        let mut needs_new_socket = false;
        let must_restart = self.any_restarts(work, |stream, out| {
            if stream.flow() != Flow::On || arrival == Arrival::Paged && !stream.by_cursor() {
                return Need::Nothing;
            }
            // This frame would set the start, and only a new socket shows that it is the replay's.
            if is_in_doubt && stream.is_replaying() && stream.awaits_first_number(rule) {
                stream.step_out(now);
                needs_new_socket = true;
                return Need::Nothing;
            }
            stream.take_event(out, event, arrival)
        });
        if needs_new_socket {
            work.lane.want_cycle(&mut work.cx);
        }
        must_restart
    }

    /// Tells each member's subscription how this topic is doing.
    pub fn report_shares(&mut self, work: &mut Work, is_live: bool, is_refused: bool) {
        let link = work.cx.link(work.lane.link());
        let (is_open, is_link_throttled) = (link.is_open(), link.is_throttled());
        let is_refused = is_refused || !is_open && work.lane.has_failed_alone(&work.cx, REFUSALS);
        let is_logged_in = work.lane.is_logged_in();
        self.each(work, |stream, out| {
            let is_on = is_live && stream.flow() == Flow::On;
            out.set_share(match stream.flow() {
                Flow::Ended => Share { has_answer: true, has_ended: true, ..Share::default() },
                flow => Share {
                    is_behind: if is_on { stream.is_replaying() || stream.is_stale() } else { !is_refused },
                    is_refused: !is_on && is_refused,
                    has_answer: is_on || is_logged_in,
                    is_throttled: flow == Flow::Throttled || is_link_throttled,
                    has_hole: stream.has_hole(),
                    has_ended: false,
                },
            });
        });
    }

    /// Returns whether any was looking at the topic's past.
    pub fn give_up_sampling(&mut self) -> bool {
        self.streams.values_mut().fold(false, |was_sampling, stream| stream.give_up_sampling() | was_sampling)
    }
}
