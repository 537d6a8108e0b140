//! The app's calls to `count()`: one COUNT for each relay, by NIP-45.

use super::pieces::Piece;
use super::relay::{CountReply, Relay, Relays};
use super::subscription::Filter;
use super::wire::{Refusal, ReqId, wire_id};
use crate::api::nostr::{CountResult, CountStatus, RelayCount};
use crate::api::{Error, RequestId, Response};
use crate::collections::Table;
use crate::protocol::seam::Context;
use crate::runtime::LinkId;

/// After a notice, a count that is still to come has this long.
const NOTICE_MS: u64 = 1000;
/// How long a silent relay may hold up what another has counted.
const PATIENCE_MS: u64 = 3000;

/// One relay's part in a count.
struct Tally {
    link: LinkId,
    request: Option<ReqId>,
    /// It was sent after the relay had accepted AUTH, so a demand for that is final.
    is_authenticated: bool,
    /// What to say if nothing more happens.
    result: RelayCount,
    is_over: bool,
}

impl Tally {
    fn end(&mut self, status: CountStatus, message: &str) {
        (self.result.status, self.result.message, self.is_over) =
            (status, message.chars().take(1000).collect(), true);
    }

    fn run(&mut self, cx: &mut Context, relay: &mut Relay, filters: &str) {
        match self.request.and_then(|id| relay.counts().get(id).cloned()) {
            Some(CountReply::Awaited) => return,
            Some(CountReply::Noticed(_, at)) if !cx.due("a count after a notice", at + NOTICE_MS) => return,
            Some(CountReply::Noticed(text, _)) => {
                relay.counts().set_lack(&text);
                self.end(CountStatus::Unsupported, &text);
            }
            Some(CountReply::Counted { count, is_approximate }) => {
                (self.result.count, self.result.approximate) = (Some(count), is_approximate);
                self.end(CountStatus::Counted, "");
            }
            Some(CountReply::Closed(text)) => match Refusal::of(&text) {
                Refusal::NeedsAuth
                    if !self.is_authenticated
                        && (relay.auth().is_accepted() || relay.auth().dead_end(&text).is_none()) =>
                {
                    (self.result.status, self.result.message) = (CountStatus::Refused, text);
                    if !relay.auth().is_accepted() {
                        return;
                    }
                }
                Refusal::TooFast { .. } => {}
                _ if says_unsupported(&text) => self.end(CountStatus::Unsupported, &text),
                _ => self.end(CountStatus::Refused, &text),
            },
            None => {}
        }
        self.request.take().inspect(|id| relay.counts().remove(*id));
        if !self.is_over {
            self.send(cx, relay, filters);
        }
    }

    fn send(&mut self, cx: &mut Context, relay: &mut Relay, filters: &str) {
        if relay.is_unreachable(cx) {
            self.is_over = true;
        } else if let Some(words) = relay.counts().lack().cloned() {
            self.end(CountStatus::Unsupported, &words);
        } else if relay.is_up(cx) && relay.may_send_count(cx) {
            let id = cx.fresh_id();
            relay.counts().add(id);
            relay.send_paced(cx, id.into(), ["[\"COUNT\",", &wire_id(id), ",", filters, "]"].concat());
            (self.request, self.is_authenticated) = (Some(id), relay.auth().is_accepted());
            self.result.status = CountStatus::Unanswered;
        }
    }
}

fn says_unsupported(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    ["unsupported", "not support", "nip-45", "unknown"].iter().any(|words| text.contains(words))
}

struct Count {
    /// As they go into the frame.
    filters: String,
    tallies: Vec<Tally>,
    deadline: u64,
}

impl Count {
    fn result(self) -> CountResult {
        let relays: Vec<_> = self.tallies.into_iter().map(|tally| tally.result).collect();
        let of_nothing = self.filters.is_empty().then_some(0);
        CountResult { count: relays.iter().filter_map(|relay| relay.count).max().or(of_nothing), relays }
    }
}

#[derive(Default)]
pub(super) struct Counter {
    counts: Table<Count>,
}

impl Counter {
    pub fn add(
        &mut self,
        cx: &mut Context,
        request: RequestId,
        filters: &[Filter],
        relays: Vec<&Relay>,
        timeout_ms: u64,
    ) {
        let json = |filter: &Filter| {
            let (scope, since) = (filter.scope(), Some(filter.since()).filter(|since| *since > 0));
            scope.to_json().maybe_number("since", since).maybe_number("until", scope.until()).end()
        };
        let tally = |relay: &Relay| {
            let (status, relay_url) = (CountStatus::Unreachable, relay.url().to_string());
            let result = RelayCount {
                relay: relay_url,
                status,
                count: None,
                approximate: false,
                message: String::new(),
            };
            Tally { link: relay.link(), request: None, is_authenticated: false, result, is_over: false }
        };
        let tallies = relays.into_iter().filter(|_| !filters.is_empty()).map(tally).collect();
        let filters = filters.iter().map(json).collect::<Vec<_>>().join(",");
        self.counts.insert(request, Count { filters, tallies, deadline: cx.after(timeout_ms) });
        Piece::Count(request).wake(cx);
    }

    fn waiting_on(&self, link: LinkId) -> impl Iterator<Item = RequestId> {
        let waits =
            move |count: &Count| count.tallies.iter().any(|tally| tally.link == link && !tally.is_over);
        self.counts.iter().filter(move |(_, count)| waits(count)).map(|(request, _)| request)
    }

    pub fn needs(&self, link: LinkId) -> bool {
        self.waiting_on(link).next().is_some()
    }

    pub fn wake_on(&self, cx: &mut Context, link: LinkId) {
        self.waiting_on(link).for_each(|request| Piece::Count(request).wake(cx));
    }

    pub fn run(&mut self, cx: &mut Context, relays: &mut Relays, request: RequestId) {
        let Some(count) = self.counts.get_mut(request) else { return };
        for tally in count.tallies.iter_mut().filter(|tally| !tally.is_over) {
            match relays.table_mut().get_mut(tally.link) {
                Some(relay) => tally.run(cx, relay, &count.filters),
                None => tally.is_over = true,
            }
            if tally.is_over {
                Piece::Pages(tally.link).wake(cx);
            }
            if tally.result.count.is_some() {
                count.deadline = count.deadline.min(cx.after(PATIENCE_MS));
            }
        }
        if count.tallies.iter().all(|tally| tally.is_over) || cx.due("the relays' counts", count.deadline) {
            let result = self.remove(cx, relays, request).map(Count::result);
            cx.answer(request, result.map(Response::Counted).ok_or_else(Error::closed));
        }
    }

    fn remove(&mut self, cx: &mut Context, relays: &mut Relays, request: RequestId) -> Option<Count> {
        let count = self.counts.remove(request)?;
        for tally in &count.tallies {
            if let Some((id, relay)) = tally.request.zip(relays.table_mut().get_mut(tally.link)) {
                relay.counts().remove(id);
            }
            Piece::Pages(tally.link).wake(cx);
        }
        // Its timer ends with this last run.
        Piece::Count(request).wake(cx);
        Some(count)
    }

    pub fn fail(&mut self, cx: &mut Context, relays: &mut Relays, request: RequestId, error: Error) {
        if self.remove(cx, relays, request).is_some() {
            cx.answer(request, Err(error));
        }
    }

    pub fn close(&mut self, cx: &mut Context, relays: &mut Relays) {
        self.counts.ids().into_iter().for_each(|request| self.fail(cx, relays, request, Error::closed()));
    }
}
