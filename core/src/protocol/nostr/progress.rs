//! When a subscription has caught up, a query is over, or either has nowhere left to read from.

use super::session::Session;
use super::subscription::{Live, Sub, Track};
use crate::api::{CaughtUp, Error, ErrorCode, Response, Result};
use crate::collections::Table;
use crate::delivery::Progress;
use crate::protocol::seam::Context;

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

    /// A query's answer, once it has one.
    pub fn query_result(&self, cx: &mut Context) -> Option<Result<Response>> {
        let (query, refusal) = (self.sub.query()?, self.refusal());
        if !self.is_over() && refusal.is_none() && !cx.due("a query's answer", query.deadline()) {
            return None;
        }
        if !self.has_answer() {
            return Some(Err(
                refusal.unwrap_or_else(|| Error::new(ErrorCode::Timeout, "no relay answered the query"))
            ));
        }
        let is_cut = |track: &Track| {
            track
                .histories()
                .iter()
                .zip(self.sub.filters())
                .any(|(history, filter)| history.origin() > filter.since())
        };
        let mut result = query.result(self.sub.tracks().values().any(is_cut));
        result.complete &= self.unfinished().next().is_none();
        Some(Ok(Response::Queried(result)))
    }
}
