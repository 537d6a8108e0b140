//! One live REQ, or several where its filters are too large for one, from its request to its EOSE.

use std::collections::VecDeque;
use std::sync::Arc;

use super::audience::Audience;
use super::first_rows::FirstRows;
use crate::api::{Now, Source, SubId};
use crate::protocol::nostr::on_relay::OnRelay;
use crate::protocol::nostr::subscription::{Admission, History};
use crate::protocol::nostr::wire::{Event, ReqId};
use crate::protocol::seam::Context;

/// A feed that may have failed is replaced this often, and what it should have brought is read.
const RECHECK_MS: u64 = 60_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// It waits for its EOSE until then.
    Awaited(u64),
    /// A fallback whose EOSE is no longer waited for.
    Overdue,
    Live,
    /// A notice came before its EOSE. Unless a live event shows that the relay kept it, it is replaced then.
    Doubted(u64),
}

pub(super) struct Feed {
    audience: Audience,
    /// The members whose filters its REQs were made from.
    founders: Vec<SubId>,
    state: State,
    requests: usize,
    /// The filters of each REQ that waits for the relay's rate limit.
    unsent: VecDeque<Vec<String>>,
    awaited_eoses: usize,
    sent_at: u64,
    /// It asks for stored events too, because pages are failing.
    is_fallback: bool,
    first_rows: FirstRows,
    /// Feeds that stay open until this one's EOSE, so that merging them misses nothing.
    replaces: Vec<ReqId>,
}

impl Feed {
    pub fn new(
        at: &OnRelay,
        members: &[SubId],
        requests: Vec<Vec<String>>,
        is_fallback: bool,
        replaces: Vec<ReqId>,
    ) -> Self {
        Self {
            audience: Audience::new(at.link(), members.iter().filter_map(|sub| at.subs.get(*sub))),
            founders: members.to_vec(),
            state: State::Awaited(at.deadline()),
            requests: requests.len(),
            awaited_eoses: requests.len(),
            unsent: requests.into(),
            sent_at: at.cx.now().monotonic_ms,
            is_fallback,
            first_rows: FirstRows::default(),
            replaces,
        }
    }

    pub fn audience(&self) -> &Audience {
        &self.audience
    }

    pub fn audience_mut(&mut self) -> &mut Audience {
        &mut self.audience
    }

    /// Whether it joined later, and would have cut its filters. A refusal says nothing of that cut.
    pub fn has_not_tried(&self, at: &OnRelay, sub: SubId) -> bool {
        let is_cut = |history: &History| history.split().is_in_force(at.cx.now());
        !self.founders.contains(&sub)
            && at.track(sub).is_some_and(|track| track.histories().iter().any(is_cut))
    }

    pub fn requests(&self) -> usize {
        self.requests
    }

    pub fn sent_requests(&self) -> usize {
        self.requests - self.unsent.len()
    }

    /// All at once may be more than the relay ever takes. Returns whether some are left.
    pub fn send_what_may_go(&mut self, at: &mut OnRelay, id: ReqId) -> bool {
        while !self.unsent.is_empty() && (self.sent_requests() == 0 || at.relay.may_send(&mut at.cx)) {
            let part = self.sent_requests();
            at.relay.send_part(&mut at.cx, id, part, &self.unsent.pop_front().unwrap_or_default());
            self.state = State::Awaited(at.deadline());
        }
        !self.unsent.is_empty()
    }

    pub fn sent_at(&self) -> u64 {
        self.sent_at
    }

    pub fn is_fallback(&self) -> bool {
        self.is_fallback
    }

    pub fn replaces(&self) -> &[ReqId] {
        &self.replaces
    }

    pub fn is_live(&self) -> bool {
        matches!(self.state, State::Live | State::Doubted(_))
    }

    pub fn is_doubted(&self) -> bool {
        matches!(self.state, State::Doubted(_))
    }

    pub fn is_overdue(&self) -> bool {
        self.state == State::Overdue
    }

    pub fn set_overdue(&mut self) {
        self.state = State::Overdue;
    }

    /// For its EOSE, while that is waited for.
    pub fn deadline(&self) -> Option<u64> {
        if let State::Awaited(deadline) = self.state { Some(deadline) } else { None }
    }

    pub fn awaits_several_eoses(&self) -> bool {
        self.awaited_eoses > 1
    }

    pub fn is_due_for_replacement(&self, cx: &mut Context) -> bool {
        matches!(self.state, State::Doubted(at) if cx.due("a doubted live REQ", at))
    }

    /// Stored events before the EOSE are left to the pages, which know what the app asked for.
    pub fn passes(&self, event: &Event) -> bool {
        self.is_live() || self.is_fallback || event.is_ephemeral()
    }

    pub fn members_wanting(&self, at: &OnRelay, event: &Event) -> Vec<SubId> {
        let mut members = self.audience.candidates(event);
        members.retain(|sub| at.subs.get(*sub).is_some_and(|sub| sub.wants(at.link(), event)));
        members
    }

    pub fn show_first_rows_if_due(&mut self, at: &mut OnRelay) {
        if self.first_rows.is_due(&mut at.cx) {
            self.first_rows.show(at, &self.audience.members());
        }
    }

    /// After the last EOSE of its REQs, returns the feeds that it replaces.
    pub fn handle_eose(&mut self, at: &mut OnRelay, is_doubted: bool) -> Option<Vec<ReqId>> {
        self.awaited_eoses = self.awaited_eoses.checked_sub(1)?;
        if self.awaited_eoses > 0 {
            return None;
        }
        self.state = if is_doubted { State::Doubted(at.cx.after(RECHECK_MS)) } else { State::Live };
        self.first_rows.show(at, &self.audience.members());
        Some(std::mem::take(&mut self.replaces))
    }

    /// Gives an event to these members. Returns those whose buffers are full.
    pub fn deliver(
        &mut self,
        at: &mut OnRelay,
        mut members: Vec<SubId>,
        event: &Arc<Event>,
        is_verified: bool,
        arrived: Now,
    ) -> Vec<SubId> {
        if self.is_doubted() && self.requests == 1 {
            self.state = State::Live;
        }
        members.retain(|&member| {
            matches!(self.deliver_to(at, member, event, is_verified, arrived), Some(Admission::Full))
        });
        members
    }

    fn deliver_to(
        &mut self,
        at: &mut OnRelay,
        member: SubId,
        event: &Arc<Event>,
        is_verified: bool,
        arrived: Now,
    ) -> Option<Admission> {
        at.extend_cursor(member);
        let (link, date, is_stored) = (at.link(), event.stamp.at, !self.is_live() && !event.is_ephemeral());
        let sub = at.subs.edit_quietly(member)?;
        let track = sub.tracks().get(link)?;
        // Its id may have been let go, and outside the holes nothing is owed.
        if is_stored && date < sub.seen().pruned_below() && !track.has_hole_at(date) {
            return None;
        }
        // A row that is shown at once counts against a limit too.
        if is_stored && track.histories().iter().any(|history| history.quota() > Some(0)) {
            self.first_rows.add(&mut at.cx, link, event, is_verified);
        }
        if is_stored && !track.shows(sub.filters(), event) {
            return None;
        }
        let source = match track.cursor().live_until() {
            _ if !is_stored => Source::Live,
            None => Source::Initial,
            Some(_) => Source::Replay,
        };
        let admission = sub.admit(&mut at.cx, link, event, is_verified, source);
        if !matches!(admission, Admission::Full) {
            sub.track_mut(link)?.cursor_mut().saw(date, at.relay.time_at(arrived), arrived);
            sub.checkpoint_if_due(&mut at.cx);
        }
        Some(admission)
    }
}
