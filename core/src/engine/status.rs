//! What the app can observe: `status`, `connected()` and `stats()`.

use crate::api::{
    Action, CatchUpStatus, ConnectionState, Error, RESULTS, RequestId, Response, Result, Stats, Status, SubId,
};
use crate::collections::Table;
use crate::connection::Link;
use crate::delivery::Subscription;
use crate::protocol::{Context, Mechanisms, Protocol};
use crate::runtime::{Io, Owner};

#[derive(Default)]
pub(super) struct StatusBoard {
    published: Option<Status>,
    /// Each subscription's share of the total, so that a change costs the same however many there are.
    shares: Table<CatchUpStatus>,
    total: CatchUpStatus,
    connected_waiters: Vec<RequestId>,
}

impl StatusBoard {
    pub fn recount(&mut self, io: &mut Io, id: SubId, sub: Option<&Subscription>) {
        let old = self.shares.get(id).copied().unwrap_or_default();
        let new = sub.map(Subscription::tally).unwrap_or_default();
        match sub {
            Some(_) => self.shares.insert(id, new),
            None => _ = self.shares.remove(id),
        }
        self.total = CatchUpStatus {
            behind: self.total.behind + new.behind - old.behind,
            waiting: self.total.waiting + new.waiting - old.waiting,
            throttled: self.total.throttled + new.throttled - old.throttled,
            holes: self.total.holes + new.holes - old.holes,
        };
        if old != new || !self.connected_waiters.is_empty() {
            io.wake(Owner::Status);
        }
    }

    pub fn await_connected(&mut self, io: &mut Io, request: RequestId) {
        self.connected_waiters.push(request);
        io.wake(Owner::Status);
    }

    /// Returns whether the request was waiting here.
    pub fn cancel(&mut self, request: RequestId) -> bool {
        self.connected_waiters.extract_if(.., |waiter| *waiter == request).count() > 0
    }

    pub fn publish(&mut self, mechanisms: &mut Mechanisms, is_closed: bool) {
        let links = &mechanisms.links;
        let best = links.healthiest().map(Link::status).unwrap_or_default();
        let status = Status {
            state: if is_closed { ConnectionState::Closed } else { links.state() },
            attempt: best.attempt,
            next_retry_at: best.next_retry_at,
            last_error: if links.healthiest().is_some() {
                best.last_error
            } else {
                links.past_failure().cloned()
            },
            catch_up: self.total,
            servers: links.iter().map(Link::status).collect(),
        };
        let answer =
            (!self.connected_waiters.is_empty()).then(|| connected(&status, &mechanisms.subs)).flatten();
        if self.published.as_ref() != Some(&status) {
            self.published = Some(status.clone());
            mechanisms.io.act(Action::Status(status));
        }
        if let Some(answer) = answer {
            self.connected_waiters
                .drain(..)
                .for_each(|request| mechanisms.io.answer(request, answer.clone()));
        }
    }
}

/// The answer to `connected()`, if there is one yet.
fn connected(status: &Status, subs: &Table<Subscription>) -> Option<Result<Response>> {
    let is_opening = |sub: &Subscription| !sub.is_ending() && !sub.outlet().claim().is_open();
    match status.state {
        ConnectionState::Closed => Some(Err(Error::closed())),
        _ if status.servers.is_empty() && subs.values().any(is_opening) => None,
        // When nothing needs a socket, a wait for one would never end.
        ConnectionState::Connected | ConnectionState::Idle => Some(Ok(Response::Done)),
        ConnectionState::Failed => status.last_error.clone().map(Err),
        _ => None,
    }
}

/// Adds a subscription's running counts to the client's.
pub(super) fn add_counts(total: &mut Stats, other: &Stats) {
    total.events += other.events;
    total.duplicates += other.duplicates;
    total.gaps += other.gaps;
    total.pages_read += other.pages_read;
    total.pages_shared += other.pages_shared;
}

/// The figures of one subscription, or of the whole client.
pub(super) fn stats(
    mechanisms: &mut Mechanisms,
    protocol: &dyn Protocol,
    only: Option<SubId>,
) -> Result<Stats> {
    let mut total = Stats { reconnects: mechanisms.links.reconnects(), ..mechanisms.stats };
    let ids = only.map_or_else(|| [&[RESULTS][..], &mechanisms.subs.ids()].concat(), |id| vec![id]);
    for id in ids {
        let usage = protocol.usage(&Context::new(mechanisms), id);
        let results =
            mechanisms.outbox.as_ref().filter(|_| id == RESULTS).map(|outbox| outbox.results().outlet());
        let own = mechanisms.subs.get(id).map(Subscription::stats).or(results.map(|outlet| outlet.stats()));
        let own = own.map(|own| Stats {
            remembered_ids: usage.remembered_ids as u64,
            reconnects: usage.reconnects,
            ..own
        });
        if only.is_some() {
            return own.ok_or_else(Error::closed);
        }
        let own = own.unwrap_or_default();
        add_counts(&mut total, &own);
        total.buffered += own.buffered;
        total.buffered_bytes += own.buffered_bytes;
        total.remembered_ids += own.remembered_ids;
        total.lag_ms = total.lag_ms.max(own.lag_ms);
        total.last_commit_at = total.last_commit_at.max(own.last_commit_at);
    }
    Ok(total)
}
