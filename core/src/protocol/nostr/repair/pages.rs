//! One relay's pages in flight, from their requests to their ends.

use crate::api::{LogEntry, LogKind};
use crate::protocol::nostr::wire::wire_id;
use std::sync::Arc;

use super::http::{Fetch, Http, page_failed};
use super::page::{Ending, Page};
use super::queue::{Departure, Queue};
use super::reconciliation::{Outcome, Reconciliation};
use super::rider::Rider;
use super::seat::Seat;
use super::setback::Setback;
use crate::api::{Answer, CallId, Error, ErrorCode, SubId};
use crate::collections::Table;
use crate::protocol::nostr::config::PageSource;
use crate::protocol::nostr::live::Feeds;
use crate::protocol::nostr::on_relay::OnRelay;
use crate::protocol::nostr::relay::Doubt;
use crate::protocol::nostr::walk::{Paging, Stage};
use crate::protocol::nostr::wire::{Event, Hint, Refusal, ReqId};
use crate::storage::Stamp;

const MOST_IN_FLIGHT: usize = 4;
const REFRESH_TIMEOUT_MS: u64 = 2000;
const LEAST_PAGE_BYTES: usize = 8 << 20;

enum Via {
    Req,
    Nip77(Box<Reconciliation>),
    Http(Fetch),
    /// The HTTP reply is in, and its rows are being verified.
    Fetched,
}

struct Flight {
    page: Page,
    riders: Vec<Rider>,
    via: Via,
    deadline: u64,
}

pub(crate) struct Pages {
    flights: Table<Flight>,
    queue: Queue,
    paging: Paging,
    http: Http,
}

impl Pages {
    pub fn new() -> Self {
        Self {
            flights: Table::default(),
            queue: Queue::default(),
            paging: Paging::default(),
            http: Http::new(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.flights.is_empty()
    }

    pub fn contains(&self, id: ReqId) -> bool {
        self.flights.contains(id)
    }

    pub fn is_reconciling(&self, id: ReqId) -> bool {
        matches!(self.flights.get(id), Some(Flight { via: Via::Nip77(_), .. }))
    }

    pub fn unanswered_reconciliation(&self) -> Option<ReqId> {
        self.flights.find(|flight| matches!(&flight.via, Via::Nip77(state) if state.is_unanswered()))
    }

    pub fn set_stated_cap(&mut self, cap: Option<usize>) {
        self.paging.set_stated_cap(cap);
    }

    pub fn review(&mut self, at: &mut OnRelay, feeds: &Feeds, sub: SubId) {
        self.queue.review(at, feeds, &self.paging, sub);
    }

    pub fn forget(&mut self, sub: SubId) {
        self.queue.forget(sub);
    }

    /// Asks for as many pages as the relay allows.
    pub fn run(&mut self, at: &mut OnRelay, feeds: &Feeds) {
        // Those who are woken join the queue first, and wake this again.
        if self.queue.stop_gathering(at, feeds) {
            return;
        }
        let is_by_req = at.config().source == PageSource::Req;
        while self.flights.len() < MOST_IN_FLIGHT
            && !self.queue.is_empty()
            && if is_by_req {
                at.relay.may_request(&mut at.cx)
                    && (!self.queue.is_read_next() || at.relay.may_send_read(&mut at.cx))
            } else {
                self.http.may_fetch(at)
            }
        {
            self.queue
                .pop(at, feeds, &self.paging)
                .and_then(|departure| self.depart(at, departure, is_by_req));
        }
    }

    fn depart(&mut self, at: &mut OnRelay, departure: Departure, is_by_req: bool) -> Option<()> {
        let Departure { riders, ask, floor, is_by_nip77, is_refresh } = departure;
        let page = Page::new(ask, floor, is_by_req, &self.paging);
        let deadline = if is_refresh { at.cx.after(REFRESH_TIMEOUT_MS) } else { at.deadline() };
        let (id, via, deadline) = if is_by_nip77 {
            let history = riders[0].edit(at)?;
            history.replace_stage(Stage::Descend);
            history.attempts_mut().note_nip77();
            let (state, deadline) =
                Reconciliation::open(at, riders[0].sub, &page.ask().scope, floor, page.ask().top)?;
            (state.id(), Via::Nip77(state), deadline)
        } else if is_by_req {
            (at.relay.send_req(&mut at.cx, page.filter()), Via::Req, deadline)
        } else {
            (at.cx.fresh_id(), Via::Http(self.http.start(at, page.filter())), deadline)
        };
        riders.iter().for_each(|rider| _ = rider.edit_attempts(at, |attempts| attempts.board(id)));
        at.relay.set_use(&mut at.cx, id, is_by_req.into(), true);
        self.flights.insert(id, Flight { page, riders, via, deadline });
        Some(())
    }

    /// Ends a page's request, and returns it with the riders that were still waiting for it.
    fn take(&mut self, at: &mut OnRelay, id: ReqId) -> Option<(Page, Vec<Rider>)> {
        let Flight { page, mut riders, via, .. } = self.flights.remove(id)?;
        match via {
            Via::Req => at.relay.send_close(&mut at.cx, id),
            Via::Nip77(state) => state.close(at),
            Via::Http(fetch) => at.cx.abort(fetch.call()),
            Via::Fetched => {}
        }
        at.relay.release(&mut at.cx, id);
        riders.retain(|rider| rider.edit_attempts(at, |attempts| attempts.alight(id)) == Some(true));
        Some((page, riders))
    }

    /// Its riders will ask again.
    pub fn cancel(&mut self, at: &mut OnRelay, id: ReqId) {
        self.take(at, id);
    }

    pub fn run_deadlines(&mut self, at: &mut OnRelay, feeds: &mut Feeds) {
        for id in self.flights.ids() {
            let Some(flight) = self.flights.get(id) else { continue };
            if !flight.riders.iter().any(|rider| rider.attempts(at).page() == Some(id)) {
                self.cancel(at, id);
            } else if matches!(flight.via, Via::Fetched) || !at.relay.is_late(&mut at.cx, id, flight.deadline)
            {
                continue;
            } else if matches!(flight.via, Via::Nip77(_)) {
                at.relay.nip77().note_silence(at.cx.now());
                self.cancel(at, id);
            } else if let Some((_, riders)) = self.take(at, id) {
                Setback::new(at, feeds, &riders).timed_out();
            }
        }
    }

    /// Whether the page is still being read, and takes more rows.
    pub fn takes_rows(&self, id: ReqId) -> bool {
        self.flights.get(id).is_some_and(|flight| !flight.page.is_shed())
    }

    /// Drops the page's later rows unread.
    pub fn shed(&mut self, id: ReqId) {
        self.flights.get_mut(id).into_iter().for_each(|flight| flight.page.shed());
    }

    /// Whether one of the page's riders has not had this event.
    pub fn is_news(&self, at: &OnRelay, id: ReqId, event: &Event) -> bool {
        let is_new_to =
            |rider: &Rider| at.subs.get(rider.sub).is_some_and(|sub| !sub.seen().contains(&event.stamp));
        self.flights.get(id).is_some_and(|flight| flight.riders.iter().any(is_new_to))
    }

    /// Whether a rider may be given this row, so that its text is needed.
    pub fn may_deliver(&self, at: &OnRelay, id: ReqId, event: &Event) -> bool {
        self.is_news(at, id, event)
            && self.flights.get(id).is_some_and(|flight| flight.page.ask().scope.matches(event))
    }

    pub fn note_live(&mut self, event: &Event) {
        self.flights
            .values_mut()
            .filter(|flight| matches!(flight.via, Via::Req))
            .for_each(|flight| flight.page.note_live(event));
    }

    pub fn add_row(&mut self, at: &OnRelay, id: ReqId, event: &Arc<Event>, is_verified: bool) {
        if let Some(flight) = self.flights.get_mut(id) {
            let most_bytes = at.cx.settings().capacity.bytes.max(LEAST_PAGE_BYTES);
            flight.page.add_row(event, is_verified, at.config().page_size, most_bytes);
        }
    }

    pub fn count_unusable_row(&mut self, id: ReqId) {
        self.flights.get_mut(id).into_iter().for_each(|flight| flight.page.count_unusable_row());
    }

    /// Tells each rider whose holes reach down to a row that is too large.
    pub fn handle_too_large(&mut self, at: &mut OnRelay, id: ReqId, stamp: Stamp) {
        self.count_unusable_row(id);
        for rider in self.flights.get(id).into_iter().flat_map(|flight| &flight.riders) {
            let floor = rider.history(at).and_then(|history| history.holes().lowest_floor());
            if let Some(sub) =
                at.subs.edit_quietly(rider.sub).filter(|_| floor.is_some_and(|floor| floor <= stamp.at))
            {
                sub.skip_event(&mut at.cx, at.relay.link(), stamp);
            }
        }
    }

    pub fn handle_end(
        &mut self,
        at: &mut OnRelay,
        feeds: &mut Feeds,
        id: ReqId,
        hint: Hint,
        doubt: Option<Doubt>,
    ) {
        if self.is_reconciling(id) {
            return;
        }
        let Some((mut page, riders)) = self.take(at, id) else { return };
        let entry = || LogEntry::on(LogKind::Page, at.relay.url()).counting(page.total());
        at.cx.log(|| LogEntry { id: Some(wire_id(id).trim_matches('"').to_owned()), ..entry() });
        if let Some(doubt) = doubt.filter(|doubt| doubt.is_alarming() || page.may_be_a_failure()) {
            return Setback::new(at, feeds, &riders).doubted(&doubt, self.is_idle());
        }
        let summary = match page.finish(hint, &mut self.paging, at.config().page_size) {
            Ending::Read(summary) => summary,
            Ending::Wasted => return,
            Ending::CannotPageIds => {
                let error = Error::new(ErrorCode::RepairFailed, "the relay cannot page a list of ids");
                return Setback::new(at, feeds, &riders).split_or_fail(&error, 1);
            }
        };
        for (place, &rider) in riders.iter().enumerate() {
            at.cx.count_page(rider.sub, place > 0);
            if let Some(error) =
                Seat::of(at, rider).and_then(|seat| seat.take(&page, &summary, &mut self.paging))
            {
                Setback::new(at, feeds, &[rider]).fail(&error, 1);
            }
        }
    }

    pub fn handle_closed(
        &mut self,
        at: &mut OnRelay,
        feeds: &mut Feeds,
        id: ReqId,
        refusal: Refusal,
        text: &str,
    ) {
        if let Some((_, riders)) = self.take(at, id) {
            Setback::new(at, feeds, &riders).refused(refusal, text);
        }
    }

    /// Returns false if the message cannot be read.
    pub fn handle_nip77(&mut self, at: &mut OnRelay, id: ReqId, payload: &str) -> bool {
        let Some(Flight { via: Via::Nip77(state), deadline, .. }) = self.flights.get_mut(id) else {
            return true;
        };
        *deadline = at.deadline();
        let missing = match state.handle_message(at, payload) {
            Outcome::Continuing => return true,
            Outcome::Unreadable => return false,
            Outcome::Done if !state.may_be_partial() => Some(state.missing()),
            Outcome::Done | Outcome::TooMany => None,
        };
        let rider = self.take(at, id).and_then(|(_, riders)| riders.first().copied());
        match rider.and_then(|rider| rider.edit(at)).zip(missing) {
            Some((history, ids)) if ids.is_empty() => history.close_hole(),
            Some((history, ids)) => _ = history.replace_stage(Stage::Fetch { ids }),
            None => {}
        }
        true
    }

    /// Returns a page with its text, once that has come.
    pub fn handle_reply(
        &mut self,
        at: &mut OnRelay,
        feeds: &mut Feeds,
        call: CallId,
        answer: Answer,
    ) -> Option<(ReqId, String)> {
        let id =
            self.flights.find(|flight| matches!(&flight.via, Via::Http(fetch) if fetch.call() == call))?;
        let flight = self.flights.get_mut(id)?;
        let Via::Http(mut fetch) = std::mem::replace(&mut flight.via, Via::Fetched) else { return None };
        match self.http.handle_reply(at, &mut fetch, answer) {
            Ok(Some(text)) => return Some((id, text)),
            Ok(None) => (flight.via, flight.deadline) = (Via::Http(fetch), at.deadline()),
            Err(error) => self.fail(at, feeds, id, &error),
        }
        None
    }

    pub fn handle_unreadable_text(&mut self, at: &mut OnRelay, feeds: &mut Feeds, id: ReqId, cause: &str) {
        self.fail(at, feeds, id, &page_failed(cause));
    }

    fn fail(&mut self, at: &mut OnRelay, feeds: &mut Feeds, id: ReqId, error: &Error) {
        if let Some((_, riders)) = self.take(at, id) {
            Setback::new(at, feeds, &riders).fail(error, 1);
        }
    }

    pub fn retry_unanswered(&mut self, at: &mut OnRelay) {
        while let Some(id) = self.flights.find(|flight| flight.page.is_by_req() && flight.page.total() == 0) {
            self.cancel(at, id);
        }
    }

    /// The connection has failed, perhaps in the middle of a page.
    pub fn note_cut(&mut self) {
        let rows = self
            .flights
            .values()
            .filter(|flight| flight.page.is_by_req())
            .map(|flight| flight.page.total())
            .max();
        rows.filter(|rows| *rows > 0).inspect(|rows| self.paging.note_cut(*rows));
    }

    /// Gives up all that the riders had yet to read, since some event in it ends the socket whenever it is sent.
    pub fn abandon_all_before(&mut self, at: &mut OnRelay, date: u64) {
        let mut riders: Vec<_> = self.flights.values().flat_map(|flight| &flight.riders).copied().collect();
        riders.retain(|rider| rider.attempts(at).page().is_some());
        riders.into_iter().for_each(|rider| {
            Seat::of(at, rider).into_iter().for_each(|mut seat| seat.abandon_all_before(date))
        });
    }

    pub fn forget_connection(&mut self, at: &mut OnRelay) {
        self.flights.ids().into_iter().for_each(|id| self.cancel(at, id));
        self.paging.forget_connection();
    }
}
