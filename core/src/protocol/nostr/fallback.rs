//! A limited first load from a live REQ, for a relay whose pages fail.
//!
//! Before its EOSE, a live event that is dated back looks like a stored one. So the first rows are
//! gathered for a moment, and the newest of them are taken for the load.

use std::sync::Arc;

use super::event::{Event, relay_order};
use super::message::ReqId;
use super::relay::AtRelay;
use super::sub::Admission;
use crate::delivery::Source;
use crate::io::{Io, SubId};

const QUIET_MS: u64 = 1000;
const MOST_ROWS: usize = 4096;

#[derive(Default)]
pub(super) struct FirstRows {
    /// In relay order, each with whether it was verified.
    rows: Vec<(Arc<Event>, bool)>,
    bytes: usize,
    due_at: Option<u64>,
    is_over: bool,
}

impl FirstRows {
    pub fn add(&mut self, io: &mut Io, event: &Arc<Event>, verified: bool, most_bytes: usize) {
        let place = self.rows.binary_search_by(|row| relay_order(&row.0.stamp, &event.stamp));
        if let Some(at) =
            place.err().filter(|_| !self.is_over && self.rows.len() < MOST_ROWS && self.bytes < most_bytes)
        {
            self.rows.insert(at, (event.clone(), verified));
            (self.bytes, self.due_at) = (self.bytes + event.json.len(), Some(io.deadline(QUIET_MS)));
        }
    }

    pub fn is_due(&self, io: &mut Io) -> bool {
        self.due_at.is_some_and(|at| io.due(at))
    }
}

impl AtRelay<'_> {
    pub fn show_first_rows(&mut self, id: ReqId) {
        let Some(feed) = self.relay.feeds.get_mut(id).filter(|feed| feed.first_rows.due_at.is_some()) else {
            return;
        };
        let rows =
            std::mem::replace(&mut feed.first_rows, FirstRows { is_over: true, ..FirstRows::default() }).rows;
        for member in feed.members.clone() {
            let filters = self.subs.get(member).map_or(0, |sub| sub.filters.len());
            (0..filters).for_each(|index| _ = self.show_newest(member, index, &rows));
        }
    }

    fn show_newest(&mut self, member: SubId, index: usize, rows: &[(Arc<Event>, bool)]) -> Option<()> {
        let (link, sub) = (self.relay.link, self.subs.get_mut(member)?);
        let (filter, history) =
            (&sub.filters[index], &mut sub.tracks.get_mut(link)?.position.histories[index]);
        let top = history.holes.first()?.top.unwrap_or(u64::MAX);
        let wanted = rows.iter().filter(|row| row.0.stamp.at <= top && history.wants(filter, &row.0));
        let newest: Vec<_> = wanted.take(history.quota? as usize).collect();
        let oldest = newest.last()?.0.stamp.at;
        history.shown_from = Some(history.shown_from.unwrap_or(u64::MAX).min(oldest));
        sub.record_shown(self.cx, link, index, oldest);
        // The pages bring what finds no room.
        newest.into_iter().try_for_each(|(event, verified)| {
            (!matches!(sub.admit(self.cx, link, event, *verified, Source::Initial), Admission::Full))
                .then_some(())
        })
    }
}
