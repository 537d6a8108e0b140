//! Subscriptions from open to closed, and the commits in between.

use super::Engine;
use crate::delivery::{RESULTS, Subscription};
use crate::error::Result;
use crate::io::{Answer, Call, CallId, SubId};
use crate::storage::Restored;

impl Engine {
    pub(super) fn tick_subscriptions(&mut self) {
        for id in self.cx.subs.ids() {
            self.expire_wait_for_name(id);
            if self.is_next_to_open(id)
                && let Some(restored) = self.cx.subs.get_mut(id).and_then(|sub| sub.open(&mut self.cx.io))
            {
                self.start(id, &restored);
            }
            if self.cx.subs.get(id).is_some_and(Subscription::is_ending) {
                self.protocol.stop(&mut self.cx, id);
            }
            let cx = &mut self.cx;
            let Some(sub) = cx.subs.get_mut(id) else { continue };
            if id == RESULTS && self.closers.is_some() && self.clearings.is_empty() && !sub.is_closing() {
                cx.writes.leave_stored(&mut cx.io, sub);
                if cx.writes.is_empty() {
                    let drain_ms = self.drain_until.saturating_sub(cx.io.now.monotonic_ms);
                    sub.close(&mut cx.io, drain_ms, None);
                }
            }
            sub.tick(&mut cx.io);
            if let Some(outcome) = sub.poll_closed(&mut cx.io) {
                let outcome = if sub.is_eraser() { Ok(()) } else { outcome };
                cx.counters.add(&sub.counters);
                cx.subs.remove(id);
                cx.io.replan = true;
                if self.closers.is_some() && self.close_result.is_ok() {
                    self.close_result = outcome;
                }
            }
        }
    }

    fn start(&mut self, id: SubId, restored: &Restored) {
        let started = if id == RESULTS {
            self.cx.writes.restore(&mut self.cx.io, restored).map(|writes| {
                writes.into_iter().for_each(|write| self.protocol.adopt_write(&mut self.cx, write));
            })
        } else if self.cx.subs.get(id).is_some_and(|sub| !sub.is_ending()) {
            self.protocol.start(&mut self.cx, id, restored)
        } else {
            Ok(())
        };
        self.cx.io.replan = true;
        if let (Err(error), Some(sub)) = (started, self.cx.subs.get_mut(id)) {
            sub.break_store(&mut self.cx.io, error);
        }
    }

    /// Hands the answer back when it is not the store's.
    pub(super) fn handle_store_reply(&mut self, call: CallId, answer: Answer) -> Option<Answer> {
        if self.committer.call() == Some(call) {
            let (subs, result) = self.committer.handle_reply(&mut self.cx.io, &self.cx.settings, answer)?;
            self.finish_commit(&subs, &result);
            return None;
        }
        let Some(id) = self.cx.subs.find(|sub| sub.store_call() == Some(call)) else {
            return Some(answer);
        };
        let restored = self.cx.subs.get_mut(id)?.handle_store_reply(&mut self.cx.io, answer)?;
        self.start(id, &restored);
        None
    }

    fn finish_commit(&mut self, subs: &[SubId], result: &Result<()>) {
        self.cx.io.replan = true;
        for id in subs {
            match (self.cx.subs.get_mut(*id), result) {
                (Some(sub), Ok(())) => sub.handle_committed(&mut self.cx.io),
                (Some(sub), Err(error)) => sub.break_store(&mut self.cx.io, error.clone()),
                (None, _) => {}
            }
        }
    }

    pub(super) fn tick_store(&mut self) {
        self.tick_flushes();
        self.cx.subs.values_mut().for_each(|sub| sub.tick_stall(&mut self.cx.io));
        if self.committer.is_idle() {
            self.start_commit();
        }
        if let Some((subs, result)) = self.committer.poll(&mut self.cx.io) {
            self.finish_commit(&subs, &result);
        }
    }

    fn start_commit(&mut self) {
        let cx = &mut self.cx;
        let (mut subs, mut urgent) = (Vec::new(), false);
        for (id, sub) in cx.subs.iter_mut() {
            if let Some(ledger) = sub.open_ledger().filter(|ledger| ledger.is_dirty()) {
                subs.push(id);
                urgent |= ledger.urgent;
            }
        }
        if subs.is_empty() || !(urgent || cx.io.due(self.committer.rest_until)) {
            return;
        }
        let (mut puts, mut deletes) = (Vec::new(), Vec::new());
        for id in &subs {
            let Some(sub) = cx.subs.get_mut(*id) else { continue };
            sub.handle_commit_started();
            if let Some(ledger) = sub.open_ledger() {
                ledger.start_commit(cx.settings.max_remembered_ids, &mut puts, &mut deletes);
            }
        }
        self.committer.start(&mut cx.io, &cx.settings, Call::Commit { puts, deletes }, subs);
    }

    fn tick_flushes(&mut self) {
        let cx = &mut self.cx;
        self.flushes.retain_mut(|(request, commits)| {
            let commits = commits.get_or_insert_with(|| {
                let hurry = |(id, sub): (SubId, &mut Subscription)| Some((id, sub.open_ledger()?.hurry()));
                cx.subs.iter_mut().filter_map(hurry).collect()
            });
            let mut result = Ok(String::from("null"));
            for (id, commit) in commits {
                let Some(sub) = cx.subs.get_mut(*id) else { continue };
                match sub.open_ledger() {
                    Some(ledger) if !ledger.is_durable(*commit) => return true,
                    Some(_) => {}
                    None => result = sub.failure().cloned().map_or(result, Err),
                }
            }
            cx.io.done(*request, result);
            false
        });
    }
}
