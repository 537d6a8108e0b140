//! What a page means for one of its riders: its events, its `limit` and its hole.

use super::message::Hint;
use super::page::{Page, Rider};
use super::relay::AtRelay;
use super::sub::Admission;
use super::walk::{Stage, Summary, Verdict};
use crate::delivery::Source;
use crate::error::{Error, ErrorCode};

/// How far a page's rows were taken.
struct Taken {
    /// The row that found no room.
    stopped_at: Option<usize>,
    /// The dates of the rows that counted towards `limit`.
    counted: Vec<u64>,
}

impl AtRelay<'_> {
    pub fn apply_page(&mut self, rider: Rider, page: &Page, summary: &Summary) {
        let Some(taken) = self.deliver_rows(rider, page) else { return };
        let Some(sub) = self.subs.get_mut(rider.0) else { return };
        let Some(track) = sub.tracks.get_mut(self.relay.link) else { return };
        let (scope, history) = (&sub.filters[rider.1].scope, &mut track.position.histories[rider.1]);
        let (stage, Some(hole)) = (&mut history.reading.stage, history.holes.first_mut()) else { return };

        let verdict = if let Stage::Fetch { ids } = stage {
            let rows = &page.rows[..taken.stopped_at.unwrap_or(page.rows.len())];
            let before = ids.len();
            ids.retain(|id| !rows.iter().any(|row| row.event.stamp.id == *id));
            match ids.len() {
                0 => Verdict::Done,
                // The relay lists events that it does not serve by id, so page after all.
                left if left == before && taken.stopped_at.is_none() => {
                    *stage = Stage::Descend;
                    Verdict::Continue
                }
                _ => Verdict::Continue,
            }
        } else if let Some(row) = taken.stopped_at {
            let at = page.rows[row].event.stamp.at;
            if hole.top.replace(at) != Some(at) {
                (*stage, hole.after_id) = (Stage::Descend, None);
            }
            Verdict::Continue
        } else if page.holds_slot() {
            stage.advance(scope, hole, summary, &mut self.relay.paging)
        } else {
            let is_short = summary.total < self.relay.paging.largest.clamp(1, summary.limit)
                && summary.hint != Hint::More;
            match page.rows.last().map(|row| row.event.stamp) {
                _ if is_short => Verdict::Done,
                Some(last) if last.at < hole.floor => Verdict::Done,
                Some(last) => {
                    (hole.top, hole.after_id) = (Some(last.at), Some(last.id));
                    Verdict::Continue
                }
                None => {
                    let error =
                        Error::new(ErrorCode::RepairFailed, "a page held no valid event after its cursor");
                    return self.fail_riders(&[rider], &error, 1);
                }
            }
        };

        // The top second is read again, and counted then, unless an id cursor has moved past the page.
        let is_past_page = hole.after_id.is_some() && taken.stopped_at.is_none();
        let passed = |at: &&u64| is_past_page || hole.top.is_some_and(|top| **at > top);
        history.quota = history
            .quota
            .map(|quota| quota.saturating_sub(taken.counted.iter().filter(passed).count() as u32));
        (history.reading.failures, track.degraded) = (0, false);
        match verdict {
            Verdict::Continue => {}
            Verdict::Done => history.close_hole(),
            Verdict::Unreadable => self.abandon_hole(rider, "unreadable"),
            Verdict::Crowded
                if self.relay.reconciles
                    && history.quota.is_none()
                    && !history.cutting
                    && history.reading.reconciled_at != hole.top =>
            {
                (history.reading.stage, history.reading.reconciled_at) = (Stage::Reconcile, hole.top);
            }
            Verdict::Crowded => self.skip_crowded_second(rider),
        }
        self.subs.get_mut(rider.0).into_iter().for_each(|sub| sub.checkpoint(self.cx));
    }

    fn deliver_rows(&mut self, (id, index): Rider, page: &Page) -> Option<Taken> {
        let (link, relay_now) = (self.relay.link, self.relay.clock.read(self.cx.io.now));
        let sub = self.subs.get_mut(id)?;
        let history = &sub.tracks.get(link)?.position.histories[index];
        let (hole, mut quota) = (history.holes.first()?.clone(), history.quota);
        let source = match (hole.initial, sub.refresh) {
            (true, _) => Source::Initial,
            (false, true) => Source::Refresh,
            (false, false) => Source::Replay,
        };
        let mut taken = Taken { stopped_at: None, counted: Vec::new() };
        if matches!(history.reading.stage, Stage::Below { .. }) {
            return Some(taken);
        }
        for (position, row) in page.rows.iter().enumerate() {
            let (event, at) = (&row.event, row.event.stamp.at);
            let track = sub.tracks.get_mut(link)?;
            let history = &mut track.position.histories[index];
            if at < history.holes.first()?.floor || hole.top.is_some_and(|top| at > top) {
                continue;
            }
            track.position.cursor.saw(at, relay_now);
            let is_before_cursor = sub.query.as_ref().is_none_or(|query| query.reaches(&event.stamp));
            if !is_before_cursor || !history.wants(&sub.filters[index], event) {
                continue;
            }
            let owed_after = history.shown_from.unwrap_or(u64::MAX).min(sub.started);
            if quota == Some(0) && at <= owed_after {
                // The limit cuts the load here. Only the rest of the origin's second is still read.
                let counted_to = hole.top.map(|top| top + u64::from(hole.after_id.is_none()));
                let oldest = taken.counted.last().copied().or(counted_to).unwrap_or(at);
                history.origin = history.origin.max(oldest.min(owed_after));
                history.holes.first_mut()?.floor = history.origin;
                history.holes.clip_unread(history.lowest(&sub.filters[index]));
                (history.quota, history.cutting, quota) = (None, true, None);
            }
            if history.cutting && at < history.origin {
                break;
            }
            if history.cutting && at == history.origin && sub.query.is_none() {
                if !sub.seen.contains(&event.stamp) {
                    history.excluded.push(event.stamp.id);
                }
                continue;
            }
            if let Admission::Full = sub.admit(self.cx, link, event, row.verified, source) {
                taken.stopped_at = Some(position);
                break;
            }
            if let Some(left) = &mut quota {
                *left = left.saturating_sub(1);
                taken.counted.push(at);
            }
        }
        Some(taken)
    }

    /// Reports the top second as a gap, and goes on below it.
    pub fn skip_crowded_second(&mut self, rider: Rider) {
        let is_query = self.subs.get(rider.0).is_some_and(|sub| sub.query.is_some());
        let started = self.subs.get(rider.0).map_or(0, |sub| sub.started);
        let Some(history) = self.history(rider) else { return };
        let Some(hole) = history.holes.first_mut() else { return };
        let second = hole.top.unwrap_or(hole.floor);
        // What the limit left out is not missing.
        let unwanted = history.cutting && second == history.origin && second < started && !is_query;
        if history.reading.stage.pass_top_second(hole) == Verdict::Done {
            history.close_hole();
        }
        if unwanted {
            history.origin += 1;
            history.excluded.clear();
        } else if let Some(sub) = self.subs.get_mut(rider.0) {
            sub.gap(self.cx, self.relay.link, (second, second), "crowded");
        }
    }

    /// Reports the rest of a hole as a gap.
    pub fn abandon_hole(&mut self, rider: Rider, reason: &'static str) {
        let now = self.cx.io.now.unix_seconds();
        let Some(history) = self.history(rider) else { return };
        let range = history.holes.first().map(|hole| (hole.floor, hole.top.unwrap_or(now.max(hole.floor))));
        history.close_hole();
        if let Some((sub, range)) = self.subs.get_mut(rider.0).zip(range) {
            sub.gap(self.cx, self.relay.link, range, reason);
        }
    }
}
