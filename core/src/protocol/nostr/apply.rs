//! What a page means for one of its riders: its events, its `limit` and its hole.

use super::auth::Policy;
use super::message::Hint;
use super::page::{Page, Rider, Row};
use super::relay::AtRelay;
use super::sub::Admission;
use super::track::LARGEST_CLOCK_ERROR;
use super::walk::{PROVING_LIMIT, Stage, Summary, Verdict, WIDE_LIMIT, looks_like_a_cap};
use crate::delivery::Source;
use crate::error::{Error, ErrorCode};
use crate::resume::Hole;

const CONVINCING_DATES: usize = 8;

/// How far a page's rows were taken.
#[derive(Default)]
struct Taken {
    /// The row that found no room.
    stopped_at: Option<usize>,
    /// The dates of the rows that counted towards `limit`.
    counted: Vec<u64>,
    has_news: bool,
}

fn source_of(hole: &Hole, is_refresh: bool) -> Source {
    match (hole.initial, is_refresh) {
        (true, _) => Source::Initial,
        (false, true) => Source::Refresh,
        (false, false) => Source::Replay,
    }
}

/// The limit with which to ask again for a page that proves too little, or zero.
fn limit_for_proof(page: &Page, summary: &Summary, top: Option<u64>, is_unbounded: bool) -> usize {
    // Every row that a small limit let through may have been hidden.
    let has_nothing_older = summary.span.is_none_or(|(oldest, _)| Some(oldest) >= top && top.is_some());
    if has_nothing_older && summary.total < summary.limit && summary.limit < PROVING_LIMIT {
        return if summary.hint == Hint::Finish { 0 } else { PROVING_LIMIT };
    }
    // A few dates may be in order by chance, in a search that is ranked.
    let dates = || page.rows.chunk_by(|one, other| one.event.stamp.at == other.event.stamp.at).count();
    let is_cut = summary.total >= summary.limit && summary.limit < WIDE_LIMIT && is_unbounded;
    if page.ask.scope.is_search() && is_cut && !page.is_ranked() && dates() < CONVINCING_DATES {
        return WIDE_LIMIT.min(4 * summary.limit);
    }
    0
}

impl AtRelay<'_> {
    pub fn apply_page(&mut self, rider: Rider, page: &Page, summary: &Summary) {
        self.note_provisional_read(rider, page);
        let may_ask_more = self.options.page_size >= PROVING_LIMIT;
        let Some(history) = self.history(rider) else { return };
        let is_walking = matches!(history.reading.stage, Stage::Descend);
        (history.reading.failures, history.reading.was_doubted) = (0, false);
        let is_in_doubt = is_walking && page.holds_slot() && history.reading.halvings == 0 && may_ask_more;
        let top = history.hole().and_then(|hole| hole.top);
        let is_unbounded = history.quota.is_none();
        history.reading.least_limit =
            if is_in_doubt { limit_for_proof(page, summary, top, is_unbounded) } else { 0 };
        if history.reading.least_limit > 0 {
            return;
        } else if history.needs_anchor() {
            self.apply_anchor(rider, page);
        } else if is_walking && page.is_ranked() {
            self.apply_ranked(rider, page, summary);
        } else if let Some(taken) = self.deliver_rows(rider, page) {
            self.advance_walk(rider, page, summary, &taken);
        }
        self.track(rider.0).into_iter().for_each(|track| track.degraded = false);
        self.subs.get_mut(rider.0).into_iter().for_each(|sub| sub.checkpoint(self.cx));
    }

    /// What a relay may have narrowed is read again once it has accepted AUTH, or has dropped its notice.
    fn note_provisional_read(&mut self, rider: Rider, page: &Page) {
        let may_be_narrowed = page.ask.scope.is_private() || self.options.auth == Some(Policy::Eager);
        if (may_be_narrowed && !self.relay.auth.is_accepted() || self.relay.notices.is_presuming())
            && let Some(history) = self.history(rider)
            && let Some(hole) = history.holes.first()
        {
            history.read_provisionally.get_or_insert((hole.floor, hole.initial));
        }
    }

    fn apply_anchor(&mut self, (id, index): Rider, page: &Page) -> Option<()> {
        let sub = self.subs.get_mut(id)?;
        let history = &mut sub.tracks.get_mut(self.relay.link)?.position.histories[index];
        // A search may be ranked, so its first row says nothing.
        let first = page.rows.first().map(|row| row.event.stamp.at);
        let reading = &mut history.reading;
        reading.newest =
            if page.ask.scope.is_search() { Some(history.origin) } else { reading.newest.max(first) };
        // Each part of a split filter has a newest event, and only that of all will do.
        if reading.parts.rotate(None).is_some() {
            return None;
        }
        let newest = reading.newest.take();
        history.anchor(&sub.filters[index], newest);
        Some(())
    }

    fn advance_walk(&mut self, rider: Rider, page: &Page, summary: &Summary, taken: &Taken) -> Option<()> {
        let may_reconcile = self.relay.reconciling.is_worth_trying(self.cx.io.now);
        let sub = self.subs.get_mut(rider.0)?;
        let history = &mut sub.tracks.get_mut(self.relay.link)?.position.histories[rider.1];
        let scope = history.walked_scope(&sub.filters[rider.1]).clone();
        let (hole, stage) = history.walk()?;
        // What memory could not hold is read again, and the rows that are known by then take none.
        let ran_out_at = (page.lacked_room && taken.has_news && summary.is_one_second()).then_some(0);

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
        } else if let Some(row) = taken.stopped_at.or(ran_out_at) {
            let at = page.rows[row].event.stamp.at.min(hole.top.unwrap_or(u64::MAX));
            if hole.top.replace(at) != Some(at) {
                (*stage, hole.after_id) = (Stage::Descend, None);
            }
            Verdict::Continue
        } else if page.holds_slot() {
            stage.advance(&scope, hole, summary, &mut self.relay.paging)
        } else {
            // A source with an id cursor has promised its newest matches, so it hides none after counting.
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
                    self.fail_riders(&[rider], &error, 1);
                    return None;
                }
            }
        };

        // The top second is read again, and counted then, unless an id cursor has moved past the page.
        let is_past_page = hole.after_id.is_some() && taken.stopped_at.is_none();
        let top = hole.top;
        let passed = taken.counted.iter().filter(|at| is_past_page || top.is_some_and(|top| **at > top));
        history.quota = history.quota.map(|quota| quota.saturating_sub(passed.count() as u32));
        let is_whole =
            history.quota.is_none() && !history.cutting && history.reading.parts.current().is_none();
        match verdict {
            Verdict::Continue | Verdict::Done => self.end_step(rider, verdict == Verdict::Done)?,
            Verdict::Unreadable => self.abandon_hole(rider, "unreadable"),
            Verdict::Crowded if may_reconcile && is_whole && history.reading.reconciled_at != top => {
                (history.reading.stage, history.reading.reconciled_at) = (Stage::Reconcile, top);
            }
            Verdict::Crowded => self.skip_crowded_second(rider),
        }
        Some(())
    }

    fn end_step(&mut self, (id, index): Rider, is_walk_done: bool) -> Option<()> {
        let sub = self.subs.get_mut(id)?;
        let (filter, history) =
            (&sub.filters[index], &mut sub.tracks.get_mut(self.relay.link)?.position.histories[index]);
        let survey = history.end_step(is_walk_done)?;
        let line = survey.line().unwrap_or(0).min(history.owed_after(filter));
        history.cut_load(filter, line);
        if survey.line() == Some(history.origin) && sub.query.is_none() {
            survey.beyond_limit().for_each(|id| history.exclude(id));
        }
        let origin = history.origin;
        sub.record_shown(self.cx, self.relay.link, index, origin);
        Some(())
    }

    fn deliver_rows(&mut self, (id, index): Rider, page: &Page) -> Option<Taken> {
        let (link, relay_now) = (self.relay.link, self.relay.clock.read(self.cx.io.now));
        let sub = self.subs.get_mut(id)?;
        let (filter, history) =
            (&sub.filters[index], &mut sub.tracks.get_mut(link)?.position.histories[index]);
        let (hole, mut quota, mut taken) = (history.hole()?.clone(), history.quota, Taken::default());
        if matches!(history.reading.stage, Stage::Below { .. }) {
            return Some(taken);
        }
        let is_in_hole =
            |row: &Row| (hole.floor..=hole.top.unwrap_or(u64::MAX)).contains(&row.event.stamp.at);
        if let Some(quota) = quota {
            let is_wanted = |row: &&Row| {
                is_in_hole(row)
                    && history.wants(filter, &row.event)
                    && sub.query.as_ref().is_none_or(|query| query.reaches(&row.event.stamp))
            };
            let stamps: Vec<_> = page.rows.iter().filter(is_wanted).map(|row| row.event.stamp).collect();
            if let Some(survey) = history.reading.parts.survey() {
                stamps.into_iter().for_each(|stamp| survey.add(stamp));
                return Some(taken);
            }
            if let Some(oldest) = stamps.iter().take(quota as usize).next_back() {
                sub.record_shown(self.cx, link, index, oldest.at);
            }
        }
        let source = source_of(&hole, sub.refresh);
        for (position, row) in page.rows.iter().enumerate().filter(|(_, row)| is_in_hole(row)) {
            let (event, at, filter) = (&row.event, row.event.stamp.at, &sub.filters[index]);
            let track = sub.tracks.get_mut(link)?;
            let history = &mut track.position.histories[index];
            if at < history.holes.first()?.floor || !filter.scope.matches(event) {
                continue;
            }
            track.position.cursor.saw(at, relay_now);
            let is_before_cursor = sub.query.as_ref().is_none_or(|query| query.reaches(&event.stamp));
            if !is_before_cursor || !history.wants(filter, event) {
                continue;
            }
            let owed_after = history.owed_after(filter);
            if quota == Some(0) && at <= owed_after {
                // The limit cuts the load here. Only the rest of the origin's second is still read.
                let counted_to = hole.top.map(|top| top + u64::from(hole.after_id.is_none()));
                let oldest = taken.counted.last().copied().or(counted_to).unwrap_or(at);
                history.cut_load(filter, oldest.min(owed_after));
                (history.cutting, quota) = (true, None);
            }
            if history.cutting && at < history.origin {
                break;
            }
            if history.cutting && at == history.origin && sub.query.is_none() {
                if !sub.seen.contains(&event.stamp) {
                    history.exclude(event.stamp.id);
                }
                continue;
            }
            match sub.admit(self.cx, link, event, row.verified, source) {
                Admission::Full => {
                    taken.stopped_at = Some(position);
                    break;
                }
                Admission::New => taken.has_news = true,
                Admission::Known => {}
            }
            if let Some(left) = &mut quota {
                *left = left.saturating_sub(1);
                taken.counted.push(at);
            }
        }
        Some(taken)
    }

    /// A page in order of relevance has no oldest row to go on from, so it is all that can be read.
    fn apply_ranked(&mut self, rider: Rider, page: &Page, summary: &Summary) -> Option<()> {
        let (link, (id, index)) = (self.relay.link, rider);
        let is_full = summary.hint != Hint::Finish
            && (summary.total >= summary.limit
                || summary.hint == Hint::More
                || looks_like_a_cap(summary.total)
                || self.relay.paging.may_be_the_cap(summary.total));
        let sub = self.subs.get_mut(id)?;
        let history = &sub.tracks.get(link)?.position.histories[index];
        let (hole, quota) = (history.hole()?.clone(), history.quota.map(|quota| quota as usize));
        let mut rows = vec![None; page.rows.iter().map(|row| row.rank + 1).max()?];
        let is_wanted =
            |row: &&Row| row.event.stamp.at >= hole.floor && history.wants(&sub.filters[index], &row.event);
        page.rows.iter().filter(is_wanted).for_each(|row| rows[row.rank] = Some(row));
        let rows: Vec<_> = rows.into_iter().flatten().collect();
        let is_cut = quota.is_some_and(|quota| rows.len() > quota || is_full && rows.len() == quota);
        sub.query.iter_mut().for_each(|query| query.begin_ranked_page(is_cut));
        let source = source_of(&hole, sub.refresh);
        for row in rows.into_iter().take(quota.unwrap_or(usize::MAX)) {
            if let Admission::Full = sub.admit(self.cx, link, &row.event, row.verified, source) {
                return None;
            }
        }
        let (filter, history) =
            (&sub.filters[index], &mut sub.tracks.get_mut(link)?.position.histories[index]);
        if is_cut {
            history.cut_load(filter, filter.load.asked_at);
            history.close_hole();
        } else if is_full {
            self.abandon_hole(rider, "unordered");
        } else {
            self.end_step(rider, true);
        }
        Some(())
    }

    /// Reports the top second as a gap, and goes on below it.
    pub fn skip_crowded_second(&mut self, rider: Rider) {
        let Some(sub) = self.subs.get_mut(rider.0) else { return };
        let Some(track) = sub.tracks.get_mut(self.relay.link) else { return };
        let (asked_at, history) =
            (sub.filters[rider.1].load.asked_at, &mut track.position.histories[rider.1]);
        let Some((hole, stage)) = history.walk() else { return };
        let second = hole.top.unwrap_or(hole.floor);
        let is_done = stage.pass_top_second(hole) == Verdict::Done;
        // What the limit left out is not missing.
        if history.cutting && second == history.origin && second < asked_at && sub.query.is_none() {
            history.origin += 1;
            history.excluded.clear();
        } else if !history.reading.parts.is_surveying() {
            sub.gap(self.cx, self.relay.link, (second, second), "crowded");
        }
        self.end_step(rider, is_done);
    }

    /// Reports the rest of a hole as a gap.
    pub fn abandon_hole(&mut self, rider: Rider, reason: &'static str) {
        // A ranked page does not show the newest date, and the device's clock may be slow.
        let now = self.cx.io.now.unix_seconds() + if reason == "unordered" { LARGEST_CLOCK_ERROR } else { 0 };
        let newest = self.track(rider.0).and_then(|track| track.position.cursor.last_seen).unwrap_or(0);
        let Some(history) = self.history(rider) else { return };
        let range = history
            .holes
            .first()
            .map(|hole| (hole.floor, hole.top.unwrap_or(now.max(newest).max(hole.floor))));
        history.close_hole();
        if let Some((sub, range)) = self.subs.get_mut(rider.0).zip(range) {
            sub.gap(self.cx, self.relay.link, range, reason);
        }
    }
}
