//! A limited first load from a live REQ, for a relay whose pages fail.
//!
//! Before its EOSE, a live event that is dated back looks like a stored one. So the first rows are
//! gathered for a moment, and the newest of them are taken for the load.

use std::sync::Arc;

use crate::api::{Source, SubId};
use crate::protocol::nostr::on_relay::OnRelay;
use crate::protocol::nostr::pieces::Piece;
use crate::protocol::nostr::subscription::Admission;
use crate::protocol::nostr::wire::{Event, relay_order};
use crate::protocol::seam::Context;
use crate::runtime::LinkId;

const QUIET_MS: u64 = 1000;
const MOST_ROWS: usize = 4096;

#[derive(Default)]
pub(super) struct FirstRows {
    /// In relay order, each with whether it was verified.
    rows: Vec<(Arc<Event>, bool)>,
    bytes: usize,
    due_at: Option<u64>,
    were_shown: bool,
}

impl FirstRows {
    pub fn add(&mut self, cx: &mut Context, link: LinkId, event: &Arc<Event>, is_verified: bool) {
        let has_room =
            !self.were_shown && self.rows.len() < MOST_ROWS && self.bytes < cx.settings().capacity.bytes;
        let place = self.rows.binary_search_by(|row| relay_order(&row.0.stamp, &event.stamp));
        if let Some(at) = place.err().filter(|_| has_room) {
            self.rows.insert(at, (event.clone(), is_verified));
            (self.bytes, self.due_at) = (self.bytes + event.json.len(), Some(cx.after(QUIET_MS)));
            Piece::Deadlines(link).wake(cx);
        }
    }

    pub fn is_due(&self, cx: &mut Context) -> bool {
        self.due_at.is_some_and(|at| cx.due("a fallback's first rows", at))
    }

    pub fn show(&mut self, at: &mut OnRelay, members: &[SubId]) {
        if self.due_at.is_none() {
            return;
        }
        for &member in members {
            let filters = at.subs.get(member).map_or(0, |sub| sub.filters().len());
            (0..filters).for_each(|index| _ = self.show_newest(at, member, index));
        }
        *self = Self { were_shown: true, ..Self::default() };
    }

    fn show_newest(&self, at: &mut OnRelay, member: SubId, index: usize) -> Option<()> {
        let (link, sub) = (at.link(), at.subs.edit(&mut at.cx, member)?);
        let (filter, history) = sub.history(link, index)?;
        let top = history.holes().first()?.top.unwrap_or(u64::MAX);
        let wanted = self.rows.iter().filter(|row| row.0.stamp.at <= top && history.wants(filter, &row.0));
        let newest: Vec<_> = wanted.take(history.quota()? as usize).collect();
        // A row that another filter has brought may lie far below this one's limit.
        let is_own = |event: &Event| {
            sub.filters_on(link).all(|other| other.scope() == filter.scope() || !other.matches(event))
        };
        if let Some(oldest) = newest.iter().rfind(|row| is_own(&row.0)).map(|row| row.0.stamp.at) {
            sub.history_mut(link, index)?.1.lower_shown_from(oldest);
            sub.record_shown(&mut at.cx, link, index, oldest);
        }
        // The pages bring what finds no room.
        newest.into_iter().try_for_each(|(event, is_verified)| {
            (!matches!(sub.admit(&mut at.cx, link, event, *is_verified, Source::Initial), Admission::Full))
                .then_some(())
        })
    }
}
