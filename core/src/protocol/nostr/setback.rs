//! What follows a page that failed: another try, a smaller one, or a gap.

use super::message::{Refusal, ReqId};
use super::notices::Doubt;
use super::options::PageSource;
use super::page::{Page, Rider, SMALLEST_PAGE, Via};
use super::relay::AtRelay;
use super::track::{History, Live};
use super::walk::Stage;
use crate::error::{Error, ErrorCode};

const FAILURES_BEFORE_FALLBACK: u32 = 3;
const FAILURES_BEFORE_CUTTING_SHORT_LISTS: u32 = 4;
/// A refusal may be of the limit alone, so smaller pages are tried before a gap is reported.
const MOST_HALVINGS: u32 = 4;
const PROBE_MS: u64 = 750;

impl AtRelay<'_> {
    pub fn handle_page_closed(&mut self, id: ReqId, refusal: Refusal, text: &str) {
        if matches!(self.relay.pages.get(id), Some(Page { via: Via::Reconciling(_), .. })) {
            return self.give_up_reconciling(id);
        }
        let Some(page) = self.take_page(id) else { return };
        let error = Error::because(ErrorCode::RepairFailed, "the relay refused a page", text);
        match self.refusal_error(refusal, text) {
            Some(error) => page.riders.iter().for_each(|rider| self.handle_final_refusal(*rider, &error)),
            // The pacer or AUTH now holds the next try back.
            None if matches!(refusal, Refusal::TooFast { .. }) => {}
            None if refusal == Refusal::NeedsAuth && self.relay.auth.can_answer() => {
                for rider in page.riders {
                    self.history(rider).into_iter().for_each(|history| history.reading.needs_auth = true);
                }
            }
            None if matches!(refusal, Refusal::Passing | Refusal::Error) => {
                self.split_or_fail(&page, &error, 1)
            }
            None => self.fail_riders(&page.riders, &error, 1),
        }
    }

    /// A notice may be about anything, so the first costs only another try.
    pub fn handle_doubted_page(&mut self, page: &Page, doubt: &Doubt) {
        let mut is_again = doubt.is_alarming();
        for &rider in &page.riders {
            is_again |=
                self.history(rider).is_some_and(|it| std::mem::replace(&mut it.reading.was_doubted, true));
        }
        if is_again {
            let error = Error::because(ErrorCode::RepairFailed, "a page came after a notice", &doubt.text);
            if doubt.is_alarming() {
                return self.split_or_fail(page, &error, 1);
            }
            let has_failed_often = self.has_failed_often(page);
            match self.relay.notices.is_general {
                // The probe may have met the notice of another request, so a lasting failure is split too.
                Some(true) if !has_failed_often => self.fail_riders(&page.riders, &error, 1),
                Some(_) => self.split_or_fail(page, &error, 1),
                None => self.await_probe(page),
            }
            let is_first = self.relay.notices.is_general.is_none();
            if (is_first || self.relay.pages.is_empty()) && self.is_backing_off(page) {
                // A relay that refuses or ignores the probe leaves this as the answer.
                self.relay.notices.is_general.get_or_insert(false);
                self.ask_for_any_event();
            }
        }
    }

    /// Cutting the filter is no use if the relay says the same to any request.
    fn await_probe(&mut self, page: &Page) {
        let retry_at = self.cx.io.deadline(PROBE_MS);
        for &rider in &page.riders {
            self.history(rider).into_iter().for_each(|history| history.reading.retry_at = retry_at);
        }
    }

    fn has_failed_often(&mut self, page: &Page) -> bool {
        let is_often = |history: &mut History| history.reading.failures > FAILURES_BEFORE_CUTTING_SHORT_LISTS;
        page.riders.iter().any(|rider| self.history(*rider).is_some_and(is_often))
    }

    fn is_backing_off(&mut self, page: &Page) -> bool {
        let now = self.cx.io.now.monotonic_ms;
        page.riders.iter().any(|rider| self.history(*rider).is_some_and(|it| it.reading.retry_at > now))
    }

    /// A filter that fails twice may be too large for the relay, and is then asked for in parts.
    pub fn split_or_fail(&mut self, page: &Page, error: &Error, weight: u32) {
        let mut failed = page.riders.clone();
        failed.retain(|&rider| {
            let Some(reading) = self.history(rider).map(|history| &history.reading) else { return false };
            let is_again =
                reading.failures > 0 || reading.was_doubted && error.code == ErrorCode::RepairFailed;
            let is_thorough = reading.failures >= FAILURES_BEFORE_CUTTING_SHORT_LISTS;
            !(is_again && self.split_finer(rider, is_thorough))
        });
        if !failed.is_empty() {
            self.fail_riders(&failed, error, weight);
        }
    }

    /// Returns false if the filter cannot be cut any finer.
    fn split_finer(&mut self, (id, index): Rider, cuts_short_lists: bool) -> bool {
        let Some(sub) = self.subs.get_mut(id).filter(|_| self.options.source == PageSource::Req) else {
            return false;
        };
        let Some(track) = sub.tracks.get_mut(self.relay.link) else { return false };
        let history = &mut track.position.histories[index];
        let is_finer = history.split.refine(self.cx.io.now, &sub.filters[index].scope, cuts_short_lists);
        if is_finer || history.reading.parts.current().is_some() {
            (history.reading.parts, history.reading.stage) = Default::default();
        }
        if is_finer {
            self.replace_doubted_feed(id);
        }
        is_finer
    }

    fn handle_final_refusal(&mut self, rider: Rider, error: &Error) {
        let query = self.subs.get(rider.0).and_then(|sub| sub.query.as_ref());
        let is_empty_query = query.is_some_and(|query| query.is_empty());
        let is_descending =
            self.history(rider).is_some_and(|history| matches!(history.reading.stage, Stage::Descend));
        if is_descending && error.code == ErrorCode::Refused && self.split_finer(rider, false) {
            return;
        }
        let Some(history) = self.history(rider) else { return };
        match std::mem::take(&mut history.reading.stage) {
            Stage::Fetch { .. } | Stage::Reconcile => {}
            Stage::Descend
                if error.code == ErrorCode::Refused && history.reading.halvings < MOST_HALVINGS =>
            {
                history.reading.halvings += 1
            }
            Stage::Descend => {
                self.note(error.clone());
                match is_empty_query {
                    true => self.refuse(rider.0, error.clone()),
                    false => self.abandon_hole(rider, "refused"),
                }
            }
            _ => self.skip_crowded_second(rider),
        }
    }

    pub fn fail_page(&mut self, id: ReqId, error: &Error) {
        if let Some(page) = self.take_page(id) {
            self.fail_riders(&page.riders, error, 1);
        }
    }

    /// Keeps each hole as it is, for a later try.
    pub fn fail_riders(&mut self, riders: &[Rider], error: &Error, weight: u32) {
        self.note(error.clone());
        let mut delay_ms = None;
        for &rider in riders {
            let refresh = self.subs.get(rider.0).is_some_and(|sub| sub.refresh);
            let Some(history) = self.history(rider) else { continue };
            if refresh {
                history.close_hole();
                continue;
            }
            history.reading.failures = history.reading.failures.saturating_add(weight);
            let failures = history.reading.failures;
            // One delay for all keeps them on one walk.
            let delay_ms = *delay_ms.get_or_insert_with(|| self.cx.backoff_ms(failures));
            let retry_at = self.cx.io.deadline(delay_ms);
            self.history(rider).into_iter().for_each(|history| history.reading.retry_at = retry_at);
            if failures >= FAILURES_BEFORE_FALLBACK
                && let Some(track) = self.track(rider.0)
                && !std::mem::replace(&mut track.degraded, true)
                && track.live == Live::On
            {
                self.leave(rider.0, Live::Wanted { at: 0, fallback: true });
            }
        }
    }

    pub fn expire_pages(&mut self) {
        for id in self.relay.pages.ids() {
            let Some(page) = self.relay.pages.get(id) else { continue };
            let riders = page.riders.clone();
            let deadline = self.relay.extended_deadline(id, page.deadline, self.options.timeout_ms);
            let (reconciling, verifying) =
                (matches!(page.via, Via::Reconciling(_)), matches!(page.via, Via::Fetched));
            if !riders.into_iter().any(|rider| self.is_aboard(id, rider)) {
                self.take_page(id);
            } else if verifying || !self.cx.io.due(deadline) {
                continue;
            } else if reconciling {
                self.relay.reconciling.note_silence(self.cx.io.now);
                self.take_page(id);
            } else if let Some(page) = self.take_page(id) {
                let weight =
                    if self.options.source == PageSource::Req { FAILURES_BEFORE_FALLBACK } else { 1 };
                self.relay.auth.suspect_parking(&mut self.cx.io);
                self.split_or_fail(&page, &Error::new(ErrorCode::RepairFailed, "a page timed out"), weight);
            }
        }
    }

    pub fn retry_unanswered_pages(&mut self) {
        while let Some(id) = self.relay.pages.find(|page| page.holds_slot() && page.total == 0) {
            self.take_page(id);
        }
    }

    /// Pages that the connection never lasts long enough for are asked for in smaller sizes.
    pub fn shrink_cut_pages(&mut self) {
        let rows = self.relay.pages.values().filter(|page| page.holds_slot()).map(|page| page.total).max();
        let Some(rows) = rows.filter(|rows| *rows > 0) else { return };
        let paging = &mut self.relay.paging;
        paging.cut_pages += 1;
        if paging.cut_pages > 1 {
            paging.budget = Some((rows / 2).max(SMALLEST_PAGE));
        }
    }

    /// Gives up all that is stored, since some event in it ends the socket whenever it is sent.
    pub fn skip_stored_events(&mut self) {
        let next_second = self.relay.clock.read(self.cx.io.now) + 1;
        self.relay.live_since = Some(next_second);
        let mut riders: Vec<_> = self.relay.pages.values().flat_map(|page| page.riders.clone()).collect();
        riders.retain(|rider| self.history(*rider).is_some_and(|history| history.reading.page.is_some()));
        for rider in riders {
            while self.history(rider).is_some_and(|history| history.holes.len() > 0) {
                self.abandon_hole(rider, "unreadable");
            }
            self.history(rider)
                .into_iter()
                .for_each(|history| history.origin = history.origin.max(next_second));
        }
    }
}
