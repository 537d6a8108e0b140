//! What a page means for one of its riders: its events, its `limit` and its hole.

use super::page::{Page, Row};
use super::rider::Rider;
use crate::api::nostr::AuthPolicy;
use crate::api::{Error, ErrorCode, GapReason, Source};
use crate::protocol::nostr::on_relay::OnRelay;
use crate::protocol::nostr::relay::Relay;

use crate::protocol::nostr::subscription::{Admission, Filter, History, LARGEST_CLOCK_ERROR, Proviso, Sub};
use crate::protocol::nostr::walk::{
    PROVING_LIMIT, Paging, Stage, Summary, Verdict, WIDE_LIMIT, looks_like_a_cap,
};
use crate::protocol::nostr::wire::Hint;
use crate::protocol::seam::Context;
use crate::runtime::LinkId;
use crate::storage::Stamp;
use crate::storage::stored::Hole;

/// A search's rows with fewer dates may be in order by chance.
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

fn is_in(hole: &Hole, row: &Row) -> bool {
    (hole.floor..=hole.top.unwrap_or(u64::MAX)).contains(&row.event.stamp.at)
}

/// Whether the limit or the relay's cap may have left rows out.
fn may_be_full(page: &Page, summary: &Summary, paging: &Paging) -> bool {
    summary.hint != Hint::Finish
        && (summary.total >= summary.limit
            || summary.hint == Hint::More
            || (summary.total - page.live_rows()..=summary.total)
                .any(|rows| looks_like_a_cap(rows) || paging.may_be_the_cap(rows)))
}

/// Whether it answers a search, and is in order of date only as any few dates may be.
fn may_be_ranked(page: &Page) -> bool {
    let dates = || page.rows().chunk_by(|one, other| one.event.stamp.at == other.event.stamp.at).count();
    page.ask().scope.is_search() && !page.is_ranked() && dates() < CONVINCING_DATES
}

/// The limit with which to ask again for a page that proves too little, or zero.
fn limit_for_proof(page: &Page, summary: &Summary, history: &History) -> usize {
    let top = history.hole().and_then(|hole| hole.top);
    // Every row that a small limit let through may have been hidden.
    let has_nothing_older = summary.span.is_none_or(|(oldest, _)| top.is_some_and(|top| oldest >= top));
    if has_nothing_older && summary.total < summary.limit && summary.limit < PROVING_LIMIT {
        return if summary.hint == Hint::Finish { 0 } else { PROVING_LIMIT };
    }

    let is_cut = summary.total >= summary.limit && summary.limit < WIDE_LIMIT && history.quota().is_none();
    if is_cut && may_be_ranked(page) {
        return WIDE_LIMIT.min(4 * summary.limit);
    }
    0
}

/// Moves a fetch by id past the rows that were taken.
fn advance_fetch(stage: &mut Stage, page: &Page, taken: &Taken) -> Option<Verdict> {
    let Stage::Fetch { ids } = stage else { return None };
    let (rows, before) = (&page.rows()[..taken.stopped_at.unwrap_or(page.rows().len())], ids.len());
    ids.retain(|id| !rows.iter().any(|row| row.event.stamp.id == *id));
    if ids.is_empty() {
        return Some(Verdict::Done);
    }
    // The relay lists events that it does not serve by id, so page after all.
    if ids.len() == before && taken.stopped_at.is_none() {
        *stage = Stage::Descend;
    }
    Some(Verdict::Continue)
}

/// A source with an id cursor has promised its newest matches, so it hides none after counting.
fn advance_by_id(hole: &mut Hole, page: &Page, summary: &Summary, paging: &Paging) -> Option<Verdict> {
    if summary.total < paging.largest().clamp(1, summary.limit) && summary.hint != Hint::More {
        return Some(Verdict::Done);
    }
    let last = page.rows().last()?.event.stamp;
    if last.at < hole.floor {
        return Some(Verdict::Done);
    }
    (hole.top, hole.after_id) = (Some(last.at), Some(last.id));
    Some(Verdict::Continue)
}

pub(super) struct Seat<'a> {
    cx: Context<'a>,
    relay: &'a mut Relay,
    link: LinkId,
    sub: &'a mut Sub,
    index: usize,
    /// Why the page was of no use to this rider.
    failure: Option<Error>,
}

impl<'a> Seat<'a> {
    pub fn of(at: &'a mut OnRelay, Rider { sub, index }: Rider) -> Option<Self> {
        let (link, sub) = (at.link(), at.subs.edit(&mut at.cx, sub)?);
        Some(Self { cx: at.cx.reborrow(), relay: at.relay, link, sub, index, failure: None })
    }

    fn history(&mut self) -> Option<(&Filter, &mut History)> {
        self.sub.history_mut(self.link, self.index)
    }

    fn source(&self, hole: &Hole) -> Source {
        match (hole.initial, self.sub.is_refresh()) {
            (true, _) => Source::Initial,
            (false, true) => Source::Refresh,
            (false, false) => Source::Replay,
        }
    }

    /// A query's page begins after the last event of the page before.
    fn reaches(&self, stamp: &Stamp) -> bool {
        self.sub.query().is_none_or(|query| query.reaches(self.sub.filters()[self.index].origin(), stamp))
    }

    /// Delivers the page's events, and moves the walk on. Returns an error if it cannot move.
    pub fn take(mut self, page: &Page, summary: &Summary, paging: &mut Paging) -> Option<Error> {
        let config = self.relay.config();
        // What a relay may have narrowed is read again once it has accepted AUTH, or has dropped its notice.
        let may_be_narrowed = page.ask().scope.is_private() || config.auth == Some(AuthPolicy::Eager);
        let provisos = [
            (may_be_narrowed && !self.relay.auth().is_accepted()).then_some(Proviso::Auth),
            self.relay.notices().is_presuming().then_some(Proviso::Notice),
        ];
        let is_query = self.sub.query().is_some();
        let (filter, history) = self.history()?;
        provisos.into_iter().flatten().for_each(|proviso| history.note_provisional_read(proviso));
        let is_descending = matches!(history.stage(), Stage::Descend);
        let may_ask_more = is_descending
            && page.is_by_req()
            && !history.attempts().is_halved()
            && config.page_size >= PROVING_LIMIT;
        let least_limit = if may_ask_more { limit_for_proof(page, summary, history) } else { 0 };
        let is_first = history.hole().is_some_and(|hole| hole.top.is_none()) && history.quota().is_none();
        let may_lack_newer =
            is_first && !is_query && may_be_ranked(page) && may_be_full(page, summary, paging);
        history.attempts_mut().note_success();
        // Backdated live events put a page out of order too, but would hardly do so twice.
        let is_unconfirmed =
            history.attempts_mut().note_order(is_descending && page.is_ranked()) && !is_query;
        // A smaller page may look ordered again, and then neither would ever be believed.
        let kept_limit = if is_unconfirmed { history.attempts().least_limit() } else { 0 };
        history.attempts_mut().set_least_limit(least_limit.max(kept_limit));
        if least_limit > 0 || is_unconfirmed {
            return None;
        } else if history.needs_anchor() {
            history.anchor(filter, page.rows().first().map(|row| row.event.stamp.at));
        } else if is_descending && page.is_ranked() {
            self.take_ranked(page, summary, paging);
        } else if let Some(taken) = self.deliver_rows(page) {
            self.advance_walk(page, summary, &taken, paging);
            // A cap may have kept newer events out of a ranked page, and the walk only goes down.
            if let Some((_, newest)) = summary.span.filter(|_| may_lack_newer) {
                self.history()?.1.read_again_from(newest + 1);
            }
        }
        self.sub.track_mut(self.link)?.set_degraded(false);
        self.sub.checkpoint(&mut self.cx);
        self.failure
    }

    fn deliver_rows(&mut self, page: &Page) -> Option<Taken> {
        let (filter, history) = self.sub.history(self.link, self.index)?;
        let hole = history.hole()?.clone();

        if matches!(history.stage(), Stage::Below { .. }) {
            return Some(Taken::default());
        }
        let quota = history.quota();
        if let Some(quota) = quota {
            let is_wanted = |row: &&Row| {
                is_in(&hole, row) && history.wants(filter, &row.event) && self.reaches(&row.event.stamp)
            };
            let stamps: Vec<_> = page.rows().iter().filter(is_wanted).map(|row| row.event.stamp).collect();
            if let Some(survey) = self.history()?.1.survey() {
                stamps.into_iter().for_each(|stamp| survey.add(stamp));
                return Some(Taken::default());
            }
            if let Some(oldest) = stamps.iter().take(quota as usize).next_back() {
                self.sub.record_shown(&mut self.cx, self.link, self.index, oldest.at);
            }
        }
        self.admit_rows(page, &hole, quota)
    }

    fn admit_rows(&mut self, page: &Page, hole: &Hole, mut quota: Option<u32>) -> Option<Taken> {
        let (source, relay_time, is_query) =
            (self.source(hole), self.relay.time_at(self.cx.now()), self.sub.query().is_some());
        let mut taken = Taken::default();
        for (position, Row { event, is_verified, .. }) in
            page.rows().iter().enumerate().filter(|(_, row)| is_in(hole, row))
        {
            let (at, (filter, history)) = (event.stamp.at, self.sub.history(self.link, self.index)?);
            if at < history.holes().first()?.floor || !filter.scope().matches(event) {
                continue;
            }
            let is_wanted = self.reaches(&event.stamp) && history.wants(filter, event);
            self.sub.track_mut(self.link)?.cursor_mut().saw(at, relay_time, self.cx.now());
            if !is_wanted {
                continue;
            }
            let (filter, history) = self.history()?;
            let owed_after = history.owed_after(filter);
            if quota.take_if(|left| *left == 0 && at <= owed_after).is_some() {
                // The limit cuts the load here. Only the rest of the origin's second is still read.
                let counted_to = hole.top.map(|top| top + u64::from(hole.after_id.is_none()));
                let oldest = taken.counted.last().copied().or(counted_to).unwrap_or(at);
                history.begin_cutting(filter, history.origin_between(filter, oldest, at));
            }
            if history.is_cutting() && at < history.origin() {
                break;
            }
            if history.is_cutting() && at == history.origin() && !is_query {
                if !self.sub.seen().contains(&event.stamp) {
                    self.history()?.1.exclude(event.stamp.id);
                }
                continue;
            }
            // A second with more events than dedupe holds would otherwise be delivered from its start for ever.
            let was_taken = history.attempts().has_passed(page.ask(), &event.stamp)
                && self.sub.seen().may_have_forgotten(at);
            match self.sub.admit(&mut self.cx, self.link, event, *is_verified && !was_taken, source) {
                Admission::Full => {
                    self.history()?.1.attempts_mut().note_stop(page.ask(), event.stamp);
                    return Some(Taken { stopped_at: Some(position), ..taken });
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

    fn advance_walk(
        &mut self,
        page: &Page,
        summary: &Summary,
        taken: &Taken,
        paging: &mut Paging,
    ) -> Option<()> {
        let may_reconcile = self.relay.nip77().is_worth_trying(self.cx.now());
        let (filter, history) = self.sub.history_mut(self.link, self.index)?;
        let scope = history.walked_scope(filter).clone();
        let (hole, stage) = history.walk()?;
        // What memory could not hold is read again, and the rows that are known by then take none.
        let ran_out_at =
            (page.is_by_req() && page.lacked_room() && taken.has_news && summary.is_one_second())
                .then_some(0);
        // An id cursor goes on after the last row that found room.
        let last_taken = taken.stopped_at.filter(|_| !page.is_by_req()).and_then(|row| row.checked_sub(1));
        let verdict = if let Some(verdict) = advance_fetch(stage, page, taken) {
            verdict
        } else if let Some(last) = last_taken.map(|row| page.rows()[row].event.stamp) {
            (hole.top, hole.after_id) = (Some(last.at), Some(last.id));
            Verdict::Continue
        } else if let Some(row) = taken.stopped_at.or(ran_out_at) {
            let at = page.rows()[row].event.stamp.at.min(hole.top.unwrap_or(u64::MAX));
            if hole.top.replace(at) != Some(at) {
                (*stage, hole.after_id) = (Stage::Descend, None);
            }
            Verdict::Continue
        } else if page.is_by_req() {
            stage.advance(&scope, hole, summary, paging)
        } else if let Some(verdict) = advance_by_id(hole, page, summary, paging) {
            verdict
        } else {
            self.failure =
                Some(Error::new(ErrorCode::RepairFailed, "a page held no valid event after its cursor"));
            return None;
        };
        // The top second is read again, and counted then, unless an id cursor has moved past the page.
        let (is_past_page, top) =
            (hole.after_id.is_some() && (taken.stopped_at.is_none() || last_taken.is_some()), hole.top);
        let passed = taken.counted.iter().filter(|at| is_past_page || top.is_some_and(|top| **at > top));
        history.spend_quota(passed.count() as u32);
        let is_whole = history.quota().is_none() && !history.is_cutting() && !history.is_in_parts();
        match verdict {
            Verdict::Continue | Verdict::Done => self.end_step(verdict == Verdict::Done),
            Verdict::Unreadable => self.abandon_hole(GapReason::Unreadable),
            Verdict::Crowded if may_reconcile && is_whole && history.attempts_mut().claim_nip77_for(top) => {
                history.replace_stage(Stage::Reconcile);
                Some(())
            }
            Verdict::Crowded => self.skip_crowded_second(),
        }
    }

    fn end_step(&mut self, is_walk_done: bool) -> Option<()> {
        let is_query = self.sub.query().is_some();
        let (filter, history) = self.history()?;
        let survey = history.end_step(is_walk_done)?;
        history.cut_load(filter, survey.line().unwrap_or(0).min(history.owed_after(filter)));
        let origin = history.origin();
        if survey.line() == Some(origin) && !is_query {
            survey.beyond_limit().for_each(|id| history.exclude(id));
        }
        self.sub.record_shown(&mut self.cx, self.link, self.index, origin);
        Some(())
    }

    /// A page in order of relevance has no oldest row to go on from, so it is all that can be read.
    fn take_ranked(&mut self, page: &Page, summary: &Summary, paging: &Paging) -> Option<()> {
        let is_full = may_be_full(page, summary, paging);
        let (filter, history) = self.sub.history(self.link, self.index)?;
        let (hole, quota) = (history.hole()?, history.quota().map(|quota| quota as usize));
        let mut rows = vec![None; page.rows().iter().map(|row| row.rank + 1).max()?];
        let is_wanted = |row: &&Row| row.event.stamp.at >= hole.floor && history.wants(filter, &row.event);
        page.rows().iter().filter(is_wanted).for_each(|row| rows[row.rank] = Some(row));
        let (rows, source): (Vec<_>, _) = (rows.into_iter().flatten().collect(), self.source(hole));
        let is_cut = quota.is_some_and(|quota| rows.len() > quota || is_full && rows.len() == quota);
        let origin = filter.origin();
        self.sub.query_mut().into_iter().for_each(|query| query.begin_ranked_page(origin, is_cut));
        for row in rows.into_iter().take(quota.unwrap_or(usize::MAX)) {
            if let Admission::Full =
                self.sub.admit(&mut self.cx, self.link, &row.event, row.is_verified, source)
            {
                return None;
            }
        }
        if !is_cut {
            return if is_full { self.abandon_hole(GapReason::Unordered) } else { self.end_step(true) };
        }
        let (filter, history) = self.history()?;
        history.cut_load(filter, filter.load().asked_at);
        history.close_hole();
        Some(())
    }

    /// Reports the top second as a gap, and goes on below it.
    pub fn skip_crowded_second(&mut self) -> Option<()> {
        let is_query = self.sub.query().is_some();
        let (filter, history) = self.history()?;
        let (hole, stage) = history.walk()?;
        let second = hole.top.unwrap_or(hole.floor);
        let is_done = stage.pass_top_second(hole) == Verdict::Done;
        // What the limit left out is not missing.
        if history.is_cutting() && second == history.origin() && second < filter.load().asked_at && !is_query
        {
            history.exclude_origin();
        } else if history.survey().is_none() {
            self.sub.gap(&mut self.cx, self.link, (second, second), GapReason::Crowded);
        }
        self.end_step(is_done)
    }

    /// Reports the rest of a hole as a gap. Returns `None` if there is no hole.
    pub fn abandon_hole(&mut self, reason: GapReason) -> Option<()> {
        // A ranked page does not show the newest date, and the device's clock may be slow.
        let now = self.cx.now().unix_seconds()
            + if reason == GapReason::Unordered { LARGEST_CLOCK_ERROR } else { 0 };
        let newest = self.sub.tracks().get(self.link)?.cursor().last_seen().unwrap_or(0).max(now);
        let (_, history) = self.history()?;
        let range =
            history.holes().first().map(|hole| (hole.floor, hole.top.unwrap_or(newest.max(hole.floor))));
        history.close_hole();
        self.sub.gap(&mut self.cx, self.link, range?, reason);
        Some(())
    }

    /// Reports every hole as a gap, and never reads below this date again.
    pub fn abandon_all_before(&mut self, date: u64) {
        while self.history().is_some_and(|(_, history)| !history.holes().is_empty()) {
            self.abandon_hole(GapReason::Unreadable);
        }
        self.history().into_iter().for_each(|(_, history)| history.raise_origin(date));
    }
}
