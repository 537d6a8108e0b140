//! When the changes of all holders are written to the store, as one commit at a time.

use super::holders::Holders;
use crate::api::{Answer, Call, RequestId, Response, Result, SubId};
use crate::collections::IdSet;
use crate::runtime::{Io, Owner};
use crate::storage::{Committer, Ledger, Need};

/// A call to `pause()`, which is answered once everything before it is on disk.
struct Flush {
    request: RequestId,
    /// Each holder and the commit of it that the call waits for. Listed once the sockets have gone.
    commits: Option<Vec<(SubId, u64)>>,
}

#[derive(Default)]
pub(super) struct Commits {
    /// The holders that have something to commit.
    changed: IdSet,
    /// Something waits for one of their changes.
    is_urgent: bool,
    /// The earliest time for a commit that nothing waits for.
    rest_until: u64,
    flight: Option<(Committer, Vec<SubId>)>,
    flushes: Vec<Flush>,
}

impl Commits {
    pub fn is_idle(&self) -> bool {
        self.flight.is_none()
    }

    pub fn note_changes(&mut self, holders: &mut Holders, id: SubId) {
        let Some((mut holder, io)) = holders.get(id) else { return };
        self.is_urgent |= holder.claim().ledger().is_some_and(|ledger| ledger.need() == Need::Now);
        self.changed.insert(id);
        io.wake(Owner::Commits);
    }

    /// The app may be frozen next, so nothing should wait for the interval.
    pub fn skip_rest(&mut self, io: &mut Io) {
        self.rest_until = 0;
        io.wake(Owner::Commits);
    }

    pub fn flush(&mut self, io: &mut Io, request: RequestId) {
        self.flushes.push(Flush { request, commits: None });
        io.wake(Owner::Commits);
    }

    /// Returns whether the request was waiting here.
    pub fn cancel(&mut self, request: RequestId) -> bool {
        self.flushes.extract_if(.., |flush| flush.request == request).count() > 0
    }

    pub fn handle_reply(&mut self, io: &mut Io, answer: Answer) {
        if let Some((committer, _)) = &mut self.flight {
            committer.handle_reply(io, answer);
        }
    }

    /// Ends the commit in flight if it is over. Returns whether it was.
    pub fn poll_flight(&mut self, holders: &mut Holders) -> bool {
        let Some(result) = self.flight.as_mut().and_then(|flight| flight.0.poll(holders.io())) else {
            return false;
        };
        for id in self.flight.take().into_iter().flat_map(|flight| flight.1) {
            holders
                .get(id)
                .into_iter()
                .for_each(|(mut holder, io)| holder.handle_commit_ended(io, id, &result));
        }
        holders.io().wake(Owner::Commits);
        true
    }

    pub fn run(&mut self, holders: &mut Holders) {
        // What the end of a commit wakes may add to the next one, so that goes first.
        if self.poll_flight(holders) {
            return;
        }
        self.flushes.retain_mut(|flush| {
            let outcome = flush.poll(holders, &mut self.is_urgent);
            outcome.map(|outcome| holders.io().answer(flush.request, outcome)).is_none()
        });
        if self.is_idle()
            && !self.changed.is_empty()
            && (self.is_urgent || holders.io().due("the next commit", self.rest_until))
        {
            self.start(holders);
        }
    }

    fn start(&mut self, holders: &mut Holders) {
        let (mut ids, mut puts, mut deletes) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(id) = self.changed.pop_first() {
            let Some((mut holder, io)) = holders.get(id) else { continue };
            if holder.claim().ledger().is_some_and(|ledger| ledger.need() > Need::Nothing) {
                let most_ids = io.settings().max_remembered_ids;
                holder.claim().edit(io, |ledger| ledger.start_commit(most_ids, &mut puts, &mut deletes));
                holder.handle_commit_started();
                ids.push(id);
            }
        }
        self.is_urgent = false;
        if !ids.is_empty() {
            let io = holders.io();
            self.rest_until = io.now().after(io.settings().commit_interval_ms);
            self.flight = Some((Committer::new(Call::Commit { puts, deletes }), ids));
            self.poll_flight(holders);
        }
    }
}

impl Flush {
    fn poll(&mut self, holders: &mut Holders, is_urgent: &mut bool) -> Option<Result<Response>> {
        let commits = self.commits.get_or_insert_with(|| {
            *is_urgent = true;
            let (ids, hurry) = (holders.ids(), Ledger::hurry);
            ids.into_iter()
                .filter_map(|id| {
                    holders.get(id).and_then(|(mut it, io)| Some((id, it.claim().edit(io, hurry)?)))
                })
                .collect()
        });
        let mut outcome = Ok(Response::Done);
        for &(id, commit) in commits.iter() {
            let Some((mut holder, _)) = holders.get(id) else { continue };
            match holder.claim().ledger() {
                Some(ledger) if !ledger.is_durable(commit) => return None,
                Some(_) => {}
                None => outcome = holder.failure().cloned().map_or(outcome, Err),
            }
        }
        Some(outcome)
    }
}
