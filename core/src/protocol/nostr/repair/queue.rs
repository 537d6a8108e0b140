//! The holes that are ready for their next page, in the order of their turns.

use super::rider::Rider;
use crate::api::SubId;
use crate::collections::{IdSet, Index, Table};
use crate::protocol::nostr::config::PageSource;
use crate::protocol::nostr::live::Feeds;
use crate::protocol::nostr::on_relay::OnRelay;
use crate::protocol::nostr::pieces::Piece;
use crate::protocol::nostr::subscription::{Filter, History, Sub};
use crate::protocol::nostr::walk::{Ask, Bottom, Paging, SMALLEST_PAGE, Stage};

/// With fewer known events than this, a page is as cheap as NIP-77 and a round trip quicker.
const WORTH_RECONCILING: usize = 100;

/// The pages of a foreground subscription go first, then those of queries, and then the rest.
const READ: u64 = 1;
const BACKGROUND: u64 = 2;

fn class_of(sub: &Sub) -> u64 {
    match sub.query() {
        _ if sub.is_foreground() => 0,
        Some(_) => READ,
        None => BACKGROUND,
    }
}

/// The next page, and who shares it.
pub(super) struct Departure {
    pub riders: Vec<Rider>,
    pub ask: Ask,
    /// The lowest among the riders.
    pub floor: u64,
    pub is_by_nip77: bool,
    pub is_refresh: bool,
}

struct Place {
    rider: Rider,
    /// Lower goes first.
    turn: u64,
    /// Equal for riders that may share a page.
    destination: u64,
}

#[derive(Default)]
pub(super) struct Queue {
    by_turn: Index,
    by_destination: Index,
    places: Table<Vec<Place>>,
    /// The subscriptions that wait for others to go live, and the version of the feeds that they saw.
    gathering: (IdSet, u32),
}

/// Which filter of a subscription that reads current values goes next. They go in turn, from the one that has waited longest.
fn in_turn(histories: &[History]) -> Option<usize> {
    let is_begun = |history: &History| {
        history.attempts().page().is_some() || history.hole().is_some_and(|hole| hole.top.is_some())
    };
    let unread = histories.iter().enumerate().filter(|(_, history)| !history.holes().is_empty());
    unread
        .min_by_key(|(_, history)| (!is_begun(history), history.attempts().last_page()))
        .map(|(index, _)| index)
}

fn is_worth_reconciling(sub: &Sub, history: &History) -> bool {
    let unread = history.holes().first().filter(|hole| hole.top.is_none() && history.quota().is_none());
    !history.attempts().has_tried_nip77()
        && !history.is_in_parts()
        && !sub.is_refresh()
        && unread
            .is_some_and(|hole| sub.seen().between(hole.floor, u64::MAX).nth(WORTH_RECONCILING).is_some())
}

fn next_ask(at: &OnRelay, paging: &Paging, filter: &Filter, history: &History) -> Option<Ask> {
    let (hole, config) = (history.hole()?, at.config());
    let page_size =
        paging.most_rows(config.page_size.min((at.cx.settings().capacity.items / 2).max(SMALLEST_PAGE)));
    // A ranked page is read again until all of it has found room, so dedupe must hold it.
    let most_ranked = (at.cx.settings().max_remembered_ids / 2).max(SMALLEST_PAGE);
    let page_size = if filter.scope().is_search() { page_size.min(most_ranked) } else { page_size };
    let mut limit = history.attempts().limit(page_size).min(history.stage().rows_within(at.filter_bytes()));
    // One row more than is wanted shows whether the limit cut the load short. Relays that
    // merge a scan for each author can skip events near the end of a page.
    if let Some(quota) =
        history.quota().filter(|_| hole.top.is_none() || matches!(history.stage(), Stage::Descend))
    {
        let rows = (quota as usize).saturating_mul(1 + usize::from(filter.scope().has_several_authors()));
        let spare = match hole.top.or(filter.scope().until()) {
            // A page that has a top begins with rows that are known or unwanted. Later pages double in case many are.
            Some(_) => SMALLEST_PAGE << history.pages_walked().min(10),
            None => 1,
        };
        limit = limit.min(rows.saturating_add(spare));
    }
    let scope = match config.source {
        PageSource::Buzz => filter.scope().for_buzz(),
        _ => history.walked_scope(filter).clone(),
    };
    let mut ask = history.stage().ask(&scope, hole, limit);
    if history.needs_anchor() {
        // Only the date of the newest event is wanted, however old it is.
        (ask.bottom, ask.limit) = (Bottom::None, 2);
    }
    ask.limit = ask.limit.max(history.attempts().least_limit());
    Some(ask)
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.by_turn.is_empty()
    }

    pub fn is_read_next(&self) -> bool {
        self.by_turn.first().is_some_and(|(turn, _)| turn >> 32 == READ)
    }

    pub fn forget(&mut self, sub: SubId) {
        self.places.remove(sub).into_iter().flatten().for_each(|place| self.vacate(&place));
        self.gathering.0.remove(sub);
    }

    fn vacate(&mut self, place: &Place) {
        self.by_turn.remove(place.turn, place.rider.to_id());
        self.by_destination.remove(place.destination, place.rider.to_id());
    }

    /// Queues each of the subscription's holes that is ready.
    pub fn review(&mut self, at: &mut OnRelay, feeds: &Feeds, paging: &Paging, sub: SubId) {
        let queued = Vec::from_iter(self.places.get(sub).into_iter().flatten().map(|place| place.rider));
        self.forget(sub);
        let Some(track) = at.track(sub).filter(|track| track.holes() > 0 && at.relay.is_up(&at.cx)) else {
            return;
        };
        let class = at.subs.get(sub).map_or(BACKGROUND, class_of);
        let mut places = Vec::new();
        for rider in (0..track.histories().len()).map(|index| Rider { sub, index }) {
            // One that has a place keeps it. Whether it waits for others is decided again at its turn.
            let awaited = (!queued.contains(&rider)).then_some(feeds);
            let Some(Departure { ask, .. }) = self.departure_of(at, awaited, paging, rider) else { continue };
            let turn = class << 32 | u64::from(rider.attempts(at).last_page());
            let destination = ask.scope.key() ^ ask.top.unwrap_or(0);
            self.by_turn.insert(turn, rider.to_id());
            self.by_destination.insert(destination, rider.to_id());
            places.push(Place { rider, turn, destination });
        }
        if !places.is_empty() {
            self.places.insert(sub, places);
        }
    }

    /// Wakes those that were waiting for a feed, if any feed has changed. Returns whether there were some.
    pub fn stop_gathering(&mut self, at: &mut OnRelay, feeds: &Feeds) -> bool {
        let has_changed = std::mem::replace(&mut self.gathering.1, feeds.version()) != feeds.version();
        let woken = if has_changed { std::mem::take(&mut self.gathering.0) } else { IdSet::default() };
        woken.iter().for_each(|sub| Piece::Review(sub).wake(&mut at.cx));
        !woken.is_empty()
    }

    /// The page that this rider would read by itself, if it may read one now and no feed of `awaited` is joining.
    fn departure_of(
        &mut self,
        at: &mut OnRelay,
        awaited: Option<&Feeds>,
        paging: &Paging,
        rider: Rider,
    ) -> Option<Departure> {
        let (now, link, most_bytes, is_by_req) =
            (at.cx.now(), at.link(), at.filter_bytes(), at.config().source == PageSource::Req);
        let is_idle = rider
            .history(at)
            .is_some_and(|history| history.attempts().page().is_none() && history.hole().is_some());
        if !is_idle || !at.track(rider.sub)?.may_read_pages() || !at.cx.sub(rider.sub).wants_more() {
            return None;
        }
        if is_by_req {
            let (filter, history) = at.subs.edit_quietly(rider.sub)?.history_mut(link, rider.index)?;
            history.divide_if_needed(now, filter, most_bytes);
        }
        let may_reconcile = at.relay.nip77().is_worth_trying(now);
        let sub = at.subs.get(rider.sub)?;
        let ((filter, history), auth) = (sub.history(link, rider.index)?, at.relay.auth());
        // Before AUTH a relay may leave events out without a word.
        let awaits_auth =
            auth.holds_back(filter.scope()) || history.attempts().needs_auth() && auth.is_pending();
        if awaits_auth || sub.is_refresh() && in_turn(at.track(rider.sub)?.histories()) != Some(rider.index) {
            return None;
        }
        let hole = history.hole()?;
        at.cx.due("another try of a page", history.attempts().retry_at()).then_some(())?;
        let gathers_until = awaited
            .filter(|_| hole.top.is_none())
            .and_then(|feeds| feeds.gathering_until(at, filter.scope()));
        if gathers_until.is_some_and(|until| !at.cx.due("others who could share a page", until)) {
            self.gathering.0.insert(rider.sub);
            return None;
        }

        Some(Departure {
            riders: vec![rider],
            ask: next_ask(at, paging, filter, history)?,
            floor: hole.floor,
            is_by_nip77: matches!(history.stage(), Stage::Reconcile)
                || may_reconcile && is_worth_reconciling(sub, history),
            is_refresh: sub.is_refresh(),
        })
    }

    /// Takes a rider out, and returns its destination. Its subscription is reviewed again.
    fn take(&mut self, at: &mut OnRelay, rider: Rider) -> Option<u64> {
        Piece::Review(rider.sub).wake(&mut at.cx);
        let places = self.places.get_mut(rider.sub)?;
        let place = places.swap_remove(places.iter().position(|place| place.rider == rider)?);
        self.vacate(&place);
        Some(place.destination)
    }

    /// Takes the rider whose turn it is, and all that share its page. `None` if it is no longer ready.
    pub fn pop(&mut self, at: &mut OnRelay, feeds: &Feeds, paging: &Paging) -> Option<Departure> {
        let first = Rider::from_id(self.by_turn.pop_first()?.1);
        let destination = self.take(at, first)?;
        let mut departure = self.departure_of(at, Some(feeds), paging, first)?;
        if departure.is_by_nip77 {
            return Some(departure);
        }
        for rider in self.by_destination.ids_of(destination).map(Rider::from_id).collect::<Vec<_>>() {
            let shares = |other: &Departure| {
                !other.is_by_nip77 && other.is_refresh == departure.is_refresh && other.ask == departure.ask
            };
            if let Some(other) = self.departure_of(at, Some(feeds), paging, rider).filter(shares) {
                self.take(at, rider);
                departure.riders.push(rider);
                departure.floor = departure.floor.min(other.floor);
            }
        }
        Some(departure)
    }
}
