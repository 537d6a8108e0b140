//! When a subscription has caught up, a query is over, or either has nowhere left to read from.

use super::query::Ending;
use super::relay::Relays;
use super::session::Session;
use super::subscription::{Live, Sub, Track};
use crate::api::{CaughtUp, Error, ErrorCode, Result};
use crate::collections::Table;
use crate::delivery::Progress;
use crate::protocol::seam::Context;
use crate::runtime::LinkId;

/// How far a subscription has come on its relays.
pub(super) struct Standing<'a> {
    sub: &'a Sub,
    sessions: &'a Table<Session>,
}

impl<'a> Standing<'a> {
    pub fn new(sub: &'a Sub, sessions: &'a Table<Session>) -> Self {
        Self { sub, sessions }
    }

    /// The tracks that have something to read, each with its relay's session.
    fn tracks(&self) -> impl Iterator<Item = (&Track, Option<&Session>)> {
        let tracks = self.sub.tracks().iter().filter(|_| !self.sub.filters().is_empty());
        tracks.map(|(link, track)| (track, self.sessions.get(link)))
    }

    fn unfinished(&self) -> impl Iterator<Item = (&Track, Option<&Session>)> {
        self.tracks().filter(|(track, _)| !track.is_caught_up())
    }

    /// Whether a relay has been read to its end.
    fn has_answer(&self) -> bool {
        self.sub.filters().is_empty() || self.sub.tracks().values().any(Track::is_caught_up)
    }

    fn is_over(&self) -> bool {
        self.has_answer()
            && !self
                .unfinished()
                .any(|(track, session)| session.is_some_and(|session| session.is_worth_waiting_for(track)))
    }

    /// The first relay's reason, if all have refused.
    fn refusal(&self) -> Option<Error> {
        self.sub
            .tracks()
            .values()
            .map(Track::refusal)
            .reduce(|first, next| next.and(first))
            .flatten()
            .cloned()
    }

    /// Tells a subscription's consumer and the status where it stands.
    pub fn report(&self, cx: &mut Context) {
        let mut progress = Progress::default();
        for (track, session) in self.tracks() {
            let is_open = session.is_some_and(Session::is_open);
            progress.waiting |=
                is_open && matches!(track.live(), Live::Wanted { .. } | Live::NeedsAuth { .. });
            progress.throttled |= is_open && *track.live() == Live::Throttled;
            progress.holes += track.holes();
        }
        let mut sub = cx.sub(self.sub.id());
        sub.set_progress(progress);
        if let Some(error) = self.refusal() {
            sub.fail(error);
        } else if !sub.is_caught_up() && self.is_over() {
            let unreachable = self.unfinished().map(|(track, _)| track.url().to_string()).collect();
            sub.push_caught_up(&CaughtUp { unreachable, topics: Vec::new() });
        }
    }

    /// How a query has ended, once it has.
    pub fn query_ending(&self, cx: &mut Context, relays: &Relays) -> Option<Result<Ending>> {
        let (query, refusal) = (self.sub.query()?, self.refusal());
        let is_hopeless = |(link, track): (LinkId, &Track)| {
            track.refusal().is_some() || relays.table().get(link).is_none_or(|relay| relay.is_unreachable(cx))
        };
        let is_hopeless = self.sub.tracks().iter().all(is_hopeless);
        if !self.is_over() && !is_hopeless && !cx.due("a query's answer", query.deadline()) {
            return None;
        }
        let unreachable: Vec<_> = self.unfinished().map(|(track, _)| track.url().to_string()).collect();
        if !self.has_answer() {
            let names =
                if unreachable.is_empty() { "the client has none".into() } else { unreachable.join(", ") };
            return Some(Err(refusal.unwrap_or_else(|| match is_hopeless {
                true => {
                    Error::because(ErrorCode::NotConnected, "no relay of the query could be reached", &names)
                }
                false => Error::because(ErrorCode::Timeout, "no relay answered the query", &names),
            })));
        }
        let loads =
            self.sub.tracks().values().flat_map(|track| track.histories().iter().zip(self.sub.filters()));
        let cut = loads
            .filter(|(history, filter)| history.origin() > filter.since())
            .map(|it| it.1.origin())
            .collect();
        let has_refusal = self.sub.tracks().values().any(|track| track.refusal().is_some());
        Some(Ok(Ending { cut, unreachable, has_refusal }))
    }
}
