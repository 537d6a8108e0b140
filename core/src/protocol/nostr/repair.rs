//! Choosing the next page, and who shares it.

use super::event::hex;
use super::message::ReqId;
use super::options::PageSource;
use super::page::{Page, Rider, SMALLEST_PAGE};
use super::parts::Parts;
use super::relay::AtRelay;
use super::track::{History, Live};
use super::walk::{Ask, Bottom, Stage};
use crate::fingerprint::Fingerprints;

const WORKERS: usize = 4;
/// How long a first page waits for others with its scope to go live, so that they can share it.
const GATHER_MS: u64 = 1000;
const REFRESH_TIMEOUT_MS: u64 = 2000;

/// A hole that is ready for its next page.
struct Candidate {
    rider: Rider,
    ask: Ask,
    floor: u64,
    reconcile: bool,
    refresh: bool,
    /// Lower goes first.
    turn: (bool, ReqId),
}

impl AtRelay<'_> {
    pub fn tick_repair(&mut self) {
        self.expire_pages();
        if self.relay.pages.len() >= WORKERS {
            return;
        }
        let mut candidates = self.candidates();
        while self.relay.pages.len() < WORKERS
            && let Some(first) = (0..candidates.len()).min_by_key(|at| candidates[*at].turn)
            && self.may_read()
        {
            let first = candidates.remove(first);
            let shares = |other: &mut Candidate| {
                !first.reconcile
                    && !other.reconcile
                    && other.refresh == first.refresh
                    && other.ask == first.ask
            };
            let others: Vec<_> = candidates.extract_if(.., shares).collect();
            let floor = others.iter().fold(first.floor, |floor, other| floor.min(other.floor));
            let riders = [first.rider].into_iter().chain(others.iter().map(|other| other.rider)).collect();
            let timeout_ms = if first.refresh { REFRESH_TIMEOUT_MS } else { self.options.timeout_ms };
            let page = Page::new(first.ask, floor, riders, self.cx.io.deadline(timeout_ms));
            if first.reconcile { self.start_reconciling(page) } else { self.request_page(page) }
        }
    }

    fn may_read(&mut self) -> bool {
        match self.options.source {
            PageSource::Req => self.may_request(),
            PageSource::Callback => true,
            PageSource::Buzz => self.relay.http_pacer.has_room(&mut self.cx.io),
        }
    }

    /// The scopes of subscriptions whose EOSE is due any moment.
    fn gathering_scopes(&mut self) -> Fingerprints {
        let mut scopes = Fingerprints::default();
        for feed in self.relay.feeds.values().filter(|feed| feed.deadline.is_some()) {
            let joining = feed.members.iter().filter_map(|sub| self.subs.get(*sub)).filter(|sub| {
                sub.tracks.get(self.relay.link).is_some_and(|track| track.live == Live::Joining)
            });
            for filter in joining.flat_map(|sub| &sub.filters) {
                scopes.insert(filter.scope.fingerprint, feed.sent_at + GATHER_MS);
            }
        }
        scopes
    }

    fn candidates(&mut self) -> Vec<Candidate> {
        let gathering = self.gathering_scopes();
        let filter_bytes = self.filter_bytes();
        let (cx, relay, options) = (&mut *self.cx, &*self.relay, self.options);
        let page_size = options
            .page_size
            .min((cx.settings.capacity.items / 2).max(SMALLEST_PAGE))
            .min(relay.paging.stated_cap.unwrap_or(usize::MAX))
            .min(relay.paging.budget.unwrap_or(usize::MAX));
        let mut candidates = Vec::new();
        for (id, sub) in self.subs.iter_mut() {
            let Some(track) = sub.tracks.get_mut(relay.link).filter(|track| track.may_read_pages()) else {
                continue;
            };
            if track.holes() == 0 || cx.subs.get_mut(id).is_some_and(|delivery| !delivery.wants_more()) {
                continue;
            }
            for (filter, history) in sub.filters.iter().zip(&mut track.position.histories) {
                let is_unsplit = history.reading.page.is_none() && history.reading.parts.current().is_none();
                if let Some(hole) =
                    history.holes.first().filter(|_| is_unsplit && options.source == PageSource::Req)
                    && history.split.cuts(cx.io.now, &filter.scope, filter_bytes)
                {
                    let scopes = history.split.apply(cx.io.now, &filter.scope, filter_bytes);
                    // A load that has counted to its end has only the cut left to make.
                    let limit = history.quota.map(|quota| quota.max(u32::from(!history.needs_anchor())));
                    (history.reading.parts, history.reading.stage) =
                        (Parts::new(scopes, hole, limit), Stage::Descend);
                }
            }
            let (sub, Some(track)) = (&*sub, sub.tracks.get(relay.link)) else { continue };
            let unread = || {
                let histories = sub.filters.iter().zip(&track.position.histories).enumerate();
                histories.filter(|(_, (_, history))| history.holes.len() > 0)
            };
            // Current values are read in turn, from the one that has waited longest.
            let is_begun = |history: &History| {
                history.reading.page.is_some() || history.hole().is_some_and(|it| it.top.is_some())
            };
            let in_turn =
                unread().min_by_key(|(_, (_, history))| (!is_begun(history), history.reading.last_page));
            let in_turn = in_turn.map(|(index, _)| index);
            for (index, (filter, history)) in
                unread().filter(|(index, _)| !sub.refresh || Some(*index) == in_turn)
            {
                let (reading, Some(hole)) = (&history.reading, history.hole()) else { continue };
                let gathers_until = gathering.get(&filter.scope.fingerprint).filter(|_| hole.top.is_none());
                // Before AUTH a relay may leave events out without a word.
                let awaits_auth =
                    relay.auth.holds_back(&filter.scope) || reading.needs_auth && relay.auth.is_pending();
                if reading.page.is_some()
                    || awaits_auth
                    || !cx.io.due(reading.retry_at.max(*gathers_until.unwrap_or(&0)))
                {
                    continue;
                }
                let mut limit = (page_size >> reading.halvings).max(SMALLEST_PAGE.min(page_size));
                // One row more than is wanted shows whether the limit cut the load short. Relays that
                // merge a scan for each author can skip events near the end of a page.
                if let Some(quota) = history.quota.filter(|_| hole.top.is_none()) {
                    let rows =
                        (quota as usize).saturating_mul(1 + usize::from(filter.scope.has_several_authors()));
                    limit = limit.min(rows.saturating_add(1));
                }
                let scope = match options.source {
                    PageSource::Buzz => filter.scope.for_buzz(),
                    _ => history.walked_scope(filter).clone(),
                };
                let mut ask =
                    reading.stage.ask(&scope, hole, limit.min(reading.stage.rows_within(filter_bytes)));
                if history.needs_anchor() {
                    // Only the date of the newest event is wanted, however old it is.
                    (ask.bottom, ask.limit) = (Bottom::None, 2);
                }
                ask.limit = ask.limit.max(reading.least_limit);
                candidates.push(Candidate {
                    rider: (id, index),
                    ask,
                    floor: hole.floor,
                    reconcile: matches!(reading.stage, Stage::Reconcile)
                        || relay.should_reconcile(cx.io.now, sub, history),
                    refresh: sub.refresh,
                    turn: (!sub.foreground && sub.query.is_none(), reading.last_page),
                });
            }
        }
        candidates
    }

    fn request_page(&mut self, mut page: Page) {
        let Ask { bottom, top, after_id, .. } = page.ask;
        page.since = match bottom {
            Bottom::Floor => page.since,
            Bottom::Top => top.unwrap_or(0),
            Bottom::None => 0,
        };
        let by_req = self.options.source == PageSource::Req;
        // Some relays take `until` as exclusive.
        page.until = top.map(|top| top.saturating_add((by_req && !self.relay.paging.inclusive).into()));
        let filter = (page.ask.scope.to_json())
            .maybe_number("since", Some(page.since).filter(|since| *since > 0))
            .maybe_number("until", page.until)
            .maybe_text("before_id", after_id.filter(|_| !by_req).map(|id| hex(&id)).as_deref())
            .number("limit", page.ask.limit as u64);
        let id = if by_req {
            self.send_req(filter.end())
        } else {
            page.via = self.start_fetching(&filter.end());
            self.cx.io.fresh_id()
        };
        self.board(id, page);
    }

    pub fn board(&mut self, id: ReqId, page: Page) {
        for &rider in &page.riders {
            if let Some(history) = self.history(rider) {
                (history.reading.page, history.reading.last_page) = (Some(id), id);
            }
        }
        self.relay.pages.insert(id, page);
    }
}
