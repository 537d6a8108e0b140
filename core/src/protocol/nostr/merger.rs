//! Merging small queries that are made together into one, and giving each caller its own rows.
//!
//! The first of a kind goes alone at once, and those that follow it closely wait a moment for each other. The merged
//! query is read like any other. A caller whose rows it may not hold in full is then read alone.

use super::pieces::Piece;
use super::query::{Ending, Query};
use super::subscription::{Filter, Routes};
use crate::api::{ErrorCode, RequestId, Response, Result, SubId};
use crate::collections::{Table, fingerprint};
use crate::protocol::seam::Context;

const QUIET_MS: u64 = 10;
const LONGEST_WAIT_MS: u64 = 100;
/// A query is small if it lists at most so many ids, authors or tag values.
const SMALL_LIST: usize = 20;
/// So many fit in a message that relays take.
const MOST_VALUES: usize = 250;
const MOST_ROWS: usize = 1000;
/// The ids of merged queries lie above those of the app's requests.
const MERGED: SubId = 1 << 31;

/// A query that is ready to begin.
pub(super) struct Read {
    pub id: RequestId,
    pub query: Query,
    pub filters: Vec<Filter>,
    pub routes: Routes,
}

impl Read {
    fn values(&self) -> usize {
        self.filters[0].scope().telling_list().map_or(0, |list| list.1.len())
    }

    /// What is equal among the queries that it can be merged with.
    fn kind(&self, timeout_ms: Option<u64>) -> Option<u128> {
        let [filter] = &self.filters[..] else { return None };
        let (name, values) = filter.scope().telling_list()?;
        let is_first_page = filter.origin() == 0 && self.query.bounds(0)?.0.is_none();
        if name == "kinds"
            || values.len() > SMALL_LIST
            || !filter.scope().is_decidable()
            || !is_first_page
            || filter.relay().is_some()
        {
            return None;
        }
        let relays = self.routes.named(&[]).collect::<Vec<_>>().join(" ");
        let rest = fingerprint(format!("{name} {} {} {relays}", filter.since(), timeout_ms.unwrap_or(0)));
        Some(filter.scope().with_list(name, &[]).fingerprint() ^ rest)
    }
}

struct Window {
    kind: u128,
    /// The query that went alone.
    opener: RequestId,
    waiting: Vec<Read>,
    closes: u64,
    closes_by: u64,
}

#[derive(Default)]
pub(super) struct Merger {
    windows: Vec<Window>,
    /// The callers of each merged query.
    merged: Table<Vec<Read>>,
}

impl Merger {
    /// Returns the query if it is to begin now.
    pub fn add(&mut self, cx: &mut Context, read: Read, timeout_ms: Option<u64>) -> Option<Read> {
        let Some(kind) = read.kind(timeout_ms) else { return Some(read) };
        Piece::Merge.wake(cx);
        let has_room = |window: &Window| {
            window.waiting.iter().chain([&read]).map(Read::values).sum::<usize>() <= MOST_VALUES
        };
        let has_kind = self.windows.iter().any(|window| window.kind == kind);
        let at = self
            .windows
            .iter()
            .position(|window| window.kind == kind && has_room(window))
            .unwrap_or_else(|| {
                let (closes, closes_by) = (cx.after(QUIET_MS), cx.after(LONGEST_WAIT_MS));
                self.windows.push(Window { kind, opener: read.id, waiting: Vec::new(), closes, closes_by });
                self.windows.len() - 1
            });
        if !has_kind {
            return Some(read);
        }
        let window = &mut self.windows[at];
        window.closes = cx.after(QUIET_MS).min(window.closes_by);
        window.waiting.push(read);
        None
    }

    /// Returns the queries that are to begin now.
    pub fn run(&mut self, cx: &mut Context) -> Vec<Read> {
        let closed: Vec<_> =
            self.windows.extract_if(.., |it| cx.due("more queries to merge", it.closes)).collect();
        closed.into_iter().filter_map(|window| self.merge(cx, window.waiting)).collect()
    }

    fn merge(&mut self, cx: &mut Context, mut reads: Vec<Read>) -> Option<Read> {
        let [first, _, ..] = &reads[..] else { return reads.pop() };
        let scope = first.filters[0].scope().widened_by(reads.iter().map(|read| read.filters[0].scope()));
        // Room for twice as many lets the walk see that nothing is left.
        let wanted: usize =
            reads.iter().filter_map(|read| read.query.bounds(0)).map(|it| 2 * it.1 as usize).sum();
        let (id, query) = (MERGED | cx.fresh_id(), first.query.for_merging(wanted.min(MOST_ROWS)));
        let read = Read {
            id,
            query,
            filters: vec![first.filters[0].with_scope(scope)],
            routes: first.routes.clone(),
        };
        self.merged.insert(id, reads);
        Some(read)
    }

    /// Answers the callers of a query that has ended. Returns those that must be read alone.
    pub fn finish(
        &mut self,
        cx: &mut Context,
        id: SubId,
        query: &Query,
        ending: &Result<Ending>,
    ) -> Vec<Read> {
        // Queries that are made one after the other should not wait.
        self.windows.retain(|window| window.opener != id || !window.waiting.is_empty());
        Piece::Merge.wake(cx);
        let Some(mut reads) = self.merged.remove(id) else {
            let result = ending.as_ref().map(|ending| Response::Queried(query.result(ending)));
            cx.answer(id, result.map_err(Clone::clone));
            return Vec::new();
        };
        reads.retain(|read| {
            let result = match ending {
                Ok(ending) => read.query.result_within(query, ending).map(|page| Ok(Response::Queried(page))),
                // The relay may have refused only the size of the filter, or one caller's part of it.
                Err(error) if matches!(error.code, ErrorCode::Refused | ErrorCode::LimitExceeded) => None,
                Err(error) => Some(Err(error.clone())),
            };
            result.map(|result| cx.answer(read.id, result)).is_none()
        });
        reads
    }

    /// Takes a caller out. Returns whether it was here, and a merged query that has no caller left.
    pub fn remove(&mut self, request: RequestId) -> (bool, Option<SubId>) {
        let lists = self.windows.iter_mut().map(|window| &mut window.waiting).chain(self.merged.values_mut());
        let removed: usize = lists.map(|reads| reads.extract_if(.., |read| read.id == request).count()).sum();
        (removed > 0, self.merged.find(Vec::is_empty))
    }

    /// Returns the callers that were still waiting to begin.
    pub fn close(&mut self) -> Vec<RequestId> {
        self.windows.drain(..).flat_map(|window| window.waiting).map(|read| read.id).collect()
    }
}
