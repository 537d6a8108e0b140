//! What follows for the riders of a page that failed: another try, a smaller one, or a gap.

use super::rider::Rider;
use super::seat::Seat;
use crate::api::{Error, ErrorCode, GapReason};
use crate::protocol::nostr::config::PageSource;
use crate::protocol::nostr::live::Feeds;
use crate::protocol::nostr::on_relay::OnRelay;
use crate::protocol::nostr::query::Query;
use crate::protocol::nostr::relay::Doubt;
use crate::protocol::nostr::subscription::{Live, Sub};
use crate::protocol::nostr::walk::{Attempts, Stage};
use crate::protocol::nostr::wire::Refusal;

const FAILURES_BEFORE_FALLBACK: u32 = 3;
const FAILURES_BEFORE_CUTTING_SHORT_LISTS: u32 = 4;
const PROBE_MS: u64 = 750;

pub(super) struct Setback<'a, 'r> {
    at: &'a mut OnRelay<'r>,
    feeds: &'a mut Feeds,
    riders: &'a [Rider],
}

impl<'a, 'r> Setback<'a, 'r> {
    pub fn new(at: &'a mut OnRelay<'r>, feeds: &'a mut Feeds, riders: &'a [Rider]) -> Self {
        Self { at, feeds, riders }
    }

    fn any(&self, test: impl Fn(Attempts) -> bool) -> bool {
        self.riders.iter().any(|rider| test(rider.attempts(self.at)))
    }

    fn each(&mut self, mut change: impl FnMut(&mut Attempts)) {
        self.riders.iter().for_each(|rider| _ = rider.edit_attempts(self.at, &mut change));
    }

    pub fn refused(mut self, refusal: Refusal, text: &str) {
        let error = Error::because(ErrorCode::RepairFailed, "the relay refused a page", text);
        match self.at.relay.final_error(refusal, text) {
            Some(error) => self.riders.iter().for_each(|rider| _ = self.refused_for_good(*rider, &error)),
            // The pacer or AUTH now holds the next try back.
            None if matches!(refusal, Refusal::TooFast { .. }) => {}
            None if refusal == Refusal::NeedsAuth && self.at.relay.auth().can_answer() => {
                self.each(Attempts::note_auth_required)
            }
            None if matches!(refusal, Refusal::Passing | Refusal::Error) => self.split_or_fail(&error, 1),
            None => self.fail(&error, 1),
        }
    }

    /// A REQ that is never answered counts for so much that the fallback starts at once.
    pub fn timed_out(mut self) {
        let weight = if self.at.config().source == PageSource::Req { FAILURES_BEFORE_FALLBACK } else { 1 };
        self.at.relay.auth_mut().suspect_parking(&mut self.at.cx);
        self.split_or_fail(&Error::new(ErrorCode::RepairFailed, "a page timed out"), weight);
    }

    /// A notice may be about anything, so the first costs only another try.
    pub fn doubted(mut self, doubt: &Doubt, is_last_page: bool) {
        let error = Error::because(ErrorCode::RepairFailed, "a page came after a notice", doubt.text());
        let mut is_again = false;
        self.each(|attempts| is_again |= attempts.note_doubt());
        if doubt.is_alarming() {
            return self.split_or_fail(&error, 1);
        } else if !is_again {
            return;
        }
        let (is_general, now) = (self.at.relay.notices().is_general(), self.at.cx.now());
        match is_general {
            // The probe may have met the notice of another request, so a lasting failure is split too.
            Some(true) if !self.any(|attempts| attempts.failures() > FAILURES_BEFORE_CUTTING_SHORT_LISTS) => {
                self.fail(&error, 1)
            }
            Some(_) => self.split_or_fail(&error, 1),
            // Cutting the filter is no use if the relay says the same to any request.
            None => self.each(|attempts| attempts.wait_until(now.after(PROBE_MS))),
        }
        if (is_general.is_none() || is_last_page)
            && self.any(|attempts| attempts.retry_at() > now.monotonic_ms)
        {
            self.at.relay.notices().presume_specific();
            self.at.relay.ask_for_any_event(&mut self.at.cx);
        }
    }

    /// A filter that fails twice may be too large for the relay, and is then asked for in parts.
    pub fn split_or_fail(&mut self, error: &Error, weight: u32) {
        let mut failed = self.riders.to_vec();
        failed.retain(|&rider| {
            let attempts = rider.attempts(self.at);
            let is_again =
                attempts.failures() > 0 || attempts.was_doubted() && error.code == ErrorCode::RepairFailed;
            !(is_again && self.split_finer(rider, attempts.failures() >= FAILURES_BEFORE_CUTTING_SHORT_LISTS))
        });
        if !failed.is_empty() {
            Setback::new(self.at, self.feeds, &failed).fail(error, weight);
        }
    }

    /// Returns false if the filter cannot be cut any finer.
    fn split_finer(&mut self, rider: Rider, cuts_short_lists: bool) -> bool {
        let (now, link, is_by_req) =
            (self.at.cx.now(), self.at.link(), self.at.config().source == PageSource::Req);
        let history =
            self.at.subs.edit(&mut self.at.cx, rider.sub).and_then(|sub| sub.history_mut(link, rider.index));
        let is_finer = is_by_req
            && history.is_some_and(|(filter, history)| history.split_finer(now, filter, cuts_short_lists));
        if is_finer {
            self.feeds.replace_if_doubted(self.at, rider.sub);
        }
        is_finer
    }

    fn refused_for_good(&mut self, rider: Rider, error: &Error) -> Option<()> {
        let may_be_its_size = error.code == ErrorCode::Refused;
        if may_be_its_size
            && matches!(rider.history(self.at)?.stage(), Stage::Descend)
            && self.split_finer(rider, false)
        {
            return None;
        }
        let is_empty_query = self.at.subs.get(rider.sub)?.query().is_some_and(Query::is_empty);
        let history = rider.edit(self.at)?;
        match history.replace_stage(Stage::Descend) {
            Stage::Fetch { .. } | Stage::Reconcile => None,
            Stage::Descend if may_be_its_size && history.attempts_mut().halve() => None,
            Stage::Descend => {
                self.at.note(error.clone());
                if is_empty_query {
                    self.feeds.refuse(self.at, rider.sub, error.clone());
                    return None;
                }
                Seat::of(self.at, rider)?.abandon_hole(GapReason::Refused)
            }
            _ => Seat::of(self.at, rider)?.skip_crowded_second(),
        }
    }

    /// Keeps each hole as it is, for a later try.
    pub fn fail(&mut self, error: &Error, weight: u32) {
        self.at.note(error.clone());
        let mut delay_ms = None;
        for &rider in self.riders {
            if self.at.subs.get(rider.sub).is_some_and(Sub::is_refresh) {
                rider.edit(self.at).into_iter().for_each(|history| history.close_hole());
                continue;
            }
            let Some(failures) = rider.edit_attempts(self.at, |attempts| attempts.note_failure(weight))
            else {
                continue;
            };
            // One delay for all keeps them on one walk.
            let delay_ms = *delay_ms.get_or_insert_with(|| self.at.cx.backoff_ms(failures));
            let retry_at = self.at.cx.after(delay_ms);
            rider.edit_attempts(self.at, |attempts| attempts.wait_until(retry_at));
            let Some(track) = self.at.edit_track(rider.sub) else { continue };
            if failures >= FAILURES_BEFORE_FALLBACK && !track.is_degraded() {
                track.set_degraded(true);
                if *track.live() == Live::On {
                    self.feeds.leave(self.at, rider.sub, Live::FALLBACK);
                }
            }
        }
    }
}
