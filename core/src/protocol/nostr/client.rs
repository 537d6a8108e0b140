//! A Nostr client: the app's requests, and which relay or subscription each event is for.

use super::footing::footings;
use std::sync::Arc;

use super::config::{Config, PageSource, check_relays};
use super::counter::Counter;
use super::merger::{Merger, Read};
use super::on_relay::OnRelay;
use super::pieces::{Piece, wake_relay, wake_sub};
use super::progress::Standing;
use super::publish::{Outgoing, Publisher, RelayNews, Terms};
use super::query::{Ending, Query};
use super::relay::{Relay, Relays};
use super::session::Session;
use super::subscription::{Filter, Mode, Routes, Sub, Subs, read_checkpoint};
use crate::api::nostr::{self as api, Call, CountOptions, QueryOptions};
use crate::api::{CatchUp, Error, Immediate, RequestId, Response, Result, SubId, WaitingWrite};
use crate::collections::Table;
use crate::protocol::seam::{Context, Event, Footing, Protocol, Usage};
use crate::runtime::{LinkId, WriteId, check, url};
use crate::storage::Restored;

/// NIP-01 relays. Each subscription goes live first, and then reads what it missed.
pub struct Nostr {
    relays: Relays,
    /// One for each relay, from the first time that it has something to do.
    sessions: Table<Session>,
    subs: Subs,
    publisher: Publisher,
    merger: Merger,
    counter: Counter,
}

/// Ends a subscription's requests on one relay, and takes that relay from it.
fn leave_relay(session: &mut Session, at: &mut OnRelay, id: SubId) {
    session.requests().forget(at, id);
    let link = at.link();
    at.subs.edit(&mut at.cx, id).into_iter().for_each(|sub| sub.remove_track(link));
}

impl Nostr {
    /// A relay's URL as statuses, items and results spell it.
    pub fn normalize_url(text: &str) -> Result<String> {
        url::normalize("url", text)
    }

    fn on_relay(
        &mut self,
        cx: &mut Context,
        link: LinkId,
        work: impl FnOnce(&mut Session, &mut OnRelay, &mut Publisher),
    ) {
        let Some(relay) = self.relays.table_mut().get_mut(link) else { return };
        if !self.sessions.contains(link) {
            self.sessions.insert(link, Session::new());
        }
        if let Some(session) = self.sessions.get_mut(link) {
            work(
                session,
                &mut OnRelay { cx: cx.reborrow(), relay, subs: &mut self.subs },
                &mut self.publisher,
            );
        }
    }

    /// Runs `work` on each of a subscription's relays, and wakes those.
    fn on_relays_of(&mut self, cx: &mut Context, sub: SubId, work: impl Fn(&mut Session, &mut OnRelay)) {
        for link in self.subs.get(sub).map_or(Vec::new(), |sub| sub.tracks().ids()) {
            self.on_relay(cx, link, |session, at, _| work(session, at));
            wake_relay(cx, link);
        }
    }

    fn check_filters(&self, cx: &Context, filters: Vec<api::Filter>) -> Result<Vec<Filter>> {
        Filter::check_all(filters, cx.now().unix_seconds(), self.relays.config().source == PageSource::Buzz)
    }

    fn add_relay(&mut self, cx: &mut Context, url: &str) {
        let (link, url): (_, Arc<str>) = (self.relays.ensure(cx, url), url.into());
        self.relays.table_mut().get_mut(link).into_iter().for_each(|relay| relay.set_default(true));
        for id in self.subs.ids() {
            let is_new_to =
                |sub: &&mut Sub| sub.is_started() && sub.uses(&url, true) && !sub.tracks().contains(link);
            self.subs
                .edit(cx, id)
                .filter(is_new_to)
                .into_iter()
                .for_each(|sub| sub.add_track(cx, link, &url, true));
        }
        self.publisher.wake_all(cx);
    }

    fn remove_relay(&mut self, cx: &mut Context, url: &str) {
        let Some(link) = self.relays.find(url).map(|relay| relay.link()) else { return };
        self.on_relay(cx, link, |session, at, _| {
            at.relay.set_default(false);
            for id in at.subs.ids() {
                if at
                    .subs
                    .get(id)
                    .is_some_and(|sub| matches!(sub.routes(), Routes::Own) && sub.tracks().contains(link))
                {
                    leave_relay(session, at, id);
                }
            }
        });
        wake_relay(cx, link);
    }

    fn release_relay(&mut self, cx: &mut Context, link: LinkId) {
        self.on_relay(cx, link, |session, at, publisher| session.end(at, publisher));
        if self.relays.table_mut().remove(link).is_some() {
            self.sessions.remove(link);
            self.publisher.forget_relay(cx, link);
            cx.remove_link(link);
            // Its timers end with this last run.
            wake_relay(cx, link);
        }
    }

    fn start(&mut self, cx: &mut Context, id: SubId, restored: &Restored) {
        match self.subs.edit(cx, id).map_or(Ok(()), |sub| sub.restore(cx, restored)) {
            Ok(()) => self.begin_reading(cx, id),
            Err(error) => cx.sub(id).fail_to_restore(error),
        }
    }

    fn begin_reading(&mut self, cx: &mut Context, id: SubId) {
        self.add_tracks(cx, id, false);
        let Some(sub) = self.subs.edit(cx, id) else { return };
        sub.set_started();
        sub.checkpoint(cx);
    }

    /// Connects a subscription to each of its relays that it is not on yet.
    fn add_tracks(&mut self, cx: &mut Context, id: SubId, is_late: bool) {
        let Some(sub) = self.subs.edit(cx, id) else { return };
        sub.routes().named(sub.filters()).for_each(|url| _ = self.relays.ensure(cx, url));
        for relay in self.relays.table().values() {
            if sub.uses(relay.url(), relay.is_default()) && !sub.tracks().contains(relay.link()) {
                sub.add_track(cx, relay.link(), relay.url(), is_late);
            }
        }
    }

    /// A relay whose filters stay as they are is left alone. Without `routes`, those stay too.
    fn change(
        &mut self,
        cx: &mut Context,
        id: SubId,
        filters: Vec<api::Filter>,
        routes: Option<Routes>,
    ) -> Result<()> {
        let sub = self.subs.get(id).filter(|sub| sub.query().is_none()).ok_or_else(Error::closed)?;
        let routes = routes.unwrap_or_else(|| sub.routes().clone());
        let (filters, now) = (routes.narrow(self.check_filters(cx, filters)?)?, cx.now().unix_seconds());
        let filters = self.subs.edit(cx, id).ok_or_else(Error::closed)?.plan_update(now, filters);
        for link in self.subs.get(id).map(|sub| sub.tracks().ids()).unwrap_or_default() {
            self.on_relay(cx, link, |session, at, _| {
                if !routes.uses(&filters, at.relay.url(), at.relay.is_default()) {
                    leave_relay(session, at, id);
                } else if at.subs.get(id).is_some_and(|sub| !sub.covers(&filters, Some(at.relay.url()))) {
                    session.requests().restart(at, id);
                }
            });
            wake_relay(cx, link);
        }
        let Some(sub) = self.subs.edit(cx, id) else { return Ok(()) };
        sub.set_routes(routes);
        if !sub.covers(&filters, None) {
            sub.update(cx, filters);
        }
        if sub.is_started() {
            self.add_tracks(cx, id, true);
        }
        Ok(())
    }

    fn remove_sub(&mut self, cx: &mut Context, id: SubId) -> Option<Sub> {
        self.on_relays_of(cx, id, |session, at| session.requests().forget(at, id));
        let mut sub = self.subs.remove(id)?;
        sub.checkpoint(cx);
        // Its timers end with this last run.
        wake_sub(cx, id);
        Some(sub)
    }

    fn query(
        &mut self,
        cx: &mut Context,
        id: RequestId,
        filters: Vec<api::Filter>,
        options: QueryOptions,
    ) -> Result<()> {
        let filters = self.check_filters(cx, filters)?;
        let query = Query::new(cx.now(), &options, filters.iter().map(Filter::as_wish).collect())?;
        let routes = Routes::check(cx, options.relays, options.routes)?;
        let read = Read { id, query, filters: routes.narrow(filters)?, routes };
        // Any other source of pages has rules of its own for what a filter may list.
        let is_by_req = self.relays.config().source == PageSource::Req;
        let read = if is_by_req { self.merger.add(cx, read, options.timeout_ms) } else { Some(read) };
        read.into_iter().for_each(|read| self.begin_query(cx, read));
        Ok(())
    }

    fn begin_query(&mut self, cx: &mut Context, Read { id, query, filters, routes }: Read) {
        let filters = filters.into_iter().filter_map(|filter| filter.for_query(&query)).collect();
        self.subs.insert(Sub::new(
            cx,
            id,
            Mode::Query(query),
            filters,
            routes,
            self.relays.config().lookback,
        ));
        self.begin_reading(cx, id);
    }

    fn end_query(&mut self, cx: &mut Context, id: RequestId, ending: &Result<Ending>) {
        if self.subs.get(id).is_none_or(|sub| sub.query().is_none()) {
            return;
        }
        self.on_relays_of(cx, id, |_, at| at.relay.keep_for_a_while(at.cx.now()));
        if let Some(query) = self.remove_sub(cx, id).as_ref().and_then(Sub::query) {
            self.merger.finish(cx, id, query, ending).into_iter().for_each(|read| self.begin_query(cx, read));
        }
    }

    fn count(
        &mut self,
        cx: &mut Context,
        id: RequestId,
        filters: Vec<api::Filter>,
        options: CountOptions,
    ) -> Result<()> {
        let (filters, named) = (Filter::check_all(filters, 0, false)?, check_relays(options.relays)?);
        let timeout_ms = check::millis("timeoutMs", options.timeout_ms, 1, 10_000)?;
        let links: Option<Vec<_>> =
            named.map(|urls| urls.iter().map(|url| self.relays.borrow(cx, url)).collect());
        let is_asked =
            |relay: &&Relay| links.as_ref().map_or(relay.is_default(), |it| it.contains(&relay.link()));
        self.counter.add(
            cx,
            id,
            &filters,
            self.relays.table().values().filter(is_asked).collect(),
            timeout_ms,
        );
        Ok(())
    }

    fn cancel(&mut self, cx: &mut Context, request: RequestId) {
        self.publisher.cancel(cx, request);
        self.counter.fail(cx, &mut self.relays, request, Error::cancelled());
        let (was_merged, deserted) = self.merger.remove(request);
        if was_merged {
            cx.answer(request, Err(Error::cancelled()));
        }
        self.end_query(cx, deserted.unwrap_or(request), &Err(Error::cancelled()));
    }

    /// What had failed for good may be tried again.
    fn resume(&mut self, cx: &mut Context) {
        let policy = self.relays.config().auth;
        for (link, relay) in self.relays.table_mut().iter_mut() {
            self.publisher.handle_news(cx, link, RelayNews::Resumed);
            relay.auth_mut().reconsider(policy);
            wake_relay(cx, link);
        }
        for id in self.subs.ids() {
            self.subs
                .edit(cx, id)
                .filter(|sub| sub.query().is_none())
                .into_iter()
                .for_each(Sub::forget_refusals);
        }
    }

    fn run(&mut self, cx: &mut Context, piece: Piece) {
        match piece {
            Piece::Deadlines(link) => {
                self.on_relay(cx, link, Session::run_deadlines);
                self.counter.wake_on(cx, link);
            }
            Piece::Merge => self.merger.run(cx).into_iter().for_each(|read| self.begin_query(cx, read)),
            Piece::Count(request) => self.counter.run(cx, &mut self.relays, request),
            Piece::Review(sub) => {
                self.on_relays_of(cx, sub, |session, at| session.requests().review(at, sub))
            }
            Piece::Draft(request) => self.publisher.run_draft(cx, request),
            Piece::Publish(write) => self.publisher.run(cx, &mut self.relays, write),
            Piece::Feeds(link) => self.on_relay(cx, link, |session, at, _| {
                if at.relay.is_up(&at.cx) {
                    session.requests().open_feeds(at);
                }
            }),
            Piece::Sends(link) => {
                self.on_relay(cx, link, |_, at, publisher| _ = publisher.send_ready(&mut at.cx, at.relay))
            }
            Piece::Pages(link) => {
                let mut is_unused = !self.counter.needs(link);
                self.on_relay(cx, link, |session, at, publisher| {
                    session.run_pages(at);
                    is_unused = is_unused
                        && !session.requests().has_readers()
                        && !publisher.needs(link)
                        && !at.relay.is_kept(&mut at.cx);
                });
                if is_unused {
                    self.release_relay(cx, link);
                }
            }
            Piece::Progress(id) => self.report_progress(cx, id),
        }
    }

    fn report_progress(&mut self, cx: &mut Context, id: SubId) {
        let Some(sub) = self.subs.edit_quietly(id).filter(|sub| sub.is_started()) else { return };
        sub.note_recovery(cx);
        let standing = Standing::new(sub, &self.sessions);
        if sub.query().is_none() {
            standing.report(cx);
        } else if let Some(ending) = standing.query_ending(cx, &self.relays) {
            self.end_query(cx, id, &ending);
        }
    }
}

impl Protocol for Nostr {
    type Options = api::Options;
    type Filter = Vec<api::Filter>;
    type SubscribeOptions = api::SubscribeOptions;
    type Call = Call;

    fn name() -> &'static str {
        "nostr"
    }

    fn new(cx: &mut Context, options: api::Options) -> Result<Self> {
        let urls = check::distinct("relays", options.relays.as_deref().unwrap_or_default(), url::normalize)?;
        let relays = Relays::new(Config::new(&options, cx.settings().has_transport)?, options.has_signer);
        let mut nostr = Self {
            relays,
            sessions: Table::default(),
            subs: Subs::default(),
            publisher: Publisher::default(),
            merger: Merger::default(),
            counter: Counter::default(),
        };
        cx.enable_writes(Self::name());
        urls.iter().for_each(|url| nostr.add_relay(cx, url));
        Ok(nostr)
    }

    fn subscribe(
        &mut self,
        cx: &mut Context,
        id: SubId,
        filters: Vec<api::Filter>,
        options: api::SubscribeOptions,
    ) -> Result<()> {
        let (filters, routes) =
            (self.check_filters(cx, filters)?, Routes::check(cx, options.relays, options.routes)?);
        let filters = routes.narrow(filters)?;
        let mode = match options.catch_up {
            None | Some(CatchUp::Cursor) => Mode::Follow,
            Some(CatchUp::RefreshLatest) => Mode::Refresh,
            Some(CatchUp::None | CatchUp::Snapshot) => {
                return Err(Error::invalid("catchUp", r#"must be "cursor" or "refreshLatest""#));
            }
        };
        cx.sub(id).check_start(read_checkpoint)?;
        cx.sub(id).set_keep(options.keep);
        cx.sub(id).journal_newest();
        cx.sub(id).set_gap_unit(1_000_000);
        self.subs.insert(Sub::new(cx, id, mode, filters, routes, self.relays.config().lookback));
        Ok(())
    }

    fn update(&mut self, cx: &mut Context, id: SubId, filters: Vec<api::Filter>) -> Result<()> {
        self.change(cx, id, filters, None)
    }

    fn call(&mut self, cx: &mut Context, request: RequestId, call: Call) -> Immediate {
        match call {
            Call::Publish { event, options } => {
                let (terms, event) =
                    (Terms::check(options)?, Outgoing::check(event, cx.now(), self.relays.has_signer())?);
                return self.publisher.publish(cx, &mut self.relays, request, event, terms).map(|()| None);
            }
            Call::Query { filters, options } => {
                return self.query(cx, request, filters, options).map(|()| None);
            }
            Call::Count { filters, options } => {
                return self.count(cx, request, filters, options).map(|()| None);
            }
            Call::Reroute { sub, filters, options } => {
                let routes = Routes::check(cx, options.relays, options.routes)?;
                self.change(cx, sub, filters, Some(routes).filter(|routes| !matches!(routes, Routes::Own)))?
            }
            Call::AddRelay { url } => self.add_relay(cx, &url::normalize("url", &url)?),
            Call::RemoveRelay { url } => self.remove_relay(cx, &url::normalize("url", &url)?),
            Call::SetSigner { has_signer } => {
                self.relays.config().check_signer(has_signer)?;
                self.relays.replace_signer(cx, has_signer);
                self.resume(cx);
            }
            Call::SetForeground { sub, foreground } => {
                self.subs.edit(cx, sub).ok_or_else(Error::closed)?.set_foreground(foreground)
            }
        }
        Ok(Some(Response::Done))
    }

    fn handle(&mut self, cx: &mut Context, event: Event) {
        match event {
            Event::Frame(link, frame) => {
                self.on_relay(cx, link, |session, at, publisher| session.handle_frame(at, publisher, frame))
            }
            Event::Woke(part) => self.run(cx, Piece::of(part)),
            Event::Dial(link) => {
                let url = cx
                    .view_link(link)
                    .map(|link| link.credentials().url().unwrap_or(link.server()).to_owned());
                cx.link(link).dial(url.ok_or_else(Error::closed));
            }
            Event::Opened(link) => self.on_relay(cx, link, Session::handle_opened),
            Event::Probe(link) => self.on_relay(cx, link, |_, at, _| at.relay.send_probe(&mut at.cx)),
            Event::Down(link, failure) => {
                self.on_relay(cx, link, |session, at, publisher| session.handle_down(at, publisher, failure))
            }
            Event::LinkChanged(link) if cx.view_link(link).is_none() => self.release_relay(cx, link),
            Event::LinkChanged(link) => Piece::Deadlines(link).wake(cx),
            Event::Checked(part, valid) => self.on_relay(cx, part.id, |session, at, publisher| {
                session.handle_checked(at, publisher, &valid)
            }),
            Event::Reply(part, call, answer) => match Piece::of(part) {
                Piece::Draft(request) => self.publisher.handle_signed(cx, &mut self.relays, request, answer),
                _ => self.on_relay(cx, part.id, |session, at, publisher| {
                    session.handle_reply(at, publisher, call, answer)
                }),
            },
            Event::Started(sub, restored) => self.start(cx, sub, &restored),
            Event::Stopped(sub) => _ = self.remove_sub(cx, sub),
            Event::Flow(sub) => wake_sub(cx, sub),
            Event::Adopted(write) => self.publisher.adopt(cx, &mut self.relays, write),
            Event::WriteChanged(write) => Piece::Publish(write).wake(cx),
            Event::Resumed => self.resume(cx),
            Event::Cancelled(request) => self.cancel(cx, request),
            Event::Closing => {
                self.publisher.close(cx);
                self.counter.close(cx, &mut self.relays);
                self.merger.close().into_iter().for_each(|request| cx.answer(request, Err(Error::closed())));
                self.subs.ids().into_iter().for_each(|id| self.end_query(cx, id, &Err(Error::closed())));
            }
            // A link's failure reaches each subscription as it is reviewed.
            Event::Failed(..) | Event::Renewed(_) | Event::Rewound(..) => {}
            // A relay is dialled as a plain WebSocket.
            Event::Body(..)
            | Event::Decoded(..)
            | Event::NotEncoded(..)
            | Event::Parsed(..)
            | Event::Downloaded(..) => {}
        }
    }

    fn describe_write(&self, write: WriteId, _: &str, entry: &mut WaitingWrite) {
        self.publisher.describe(write, entry);
    }

    fn footings(&self, _: &Context, id: SubId) -> Vec<Footing> {
        self.subs.get(id).map_or(Vec::new(), |sub| footings(&self.relays, sub))
    }

    fn usage(&self, cx: &Context, id: SubId) -> Usage {
        let Some(sub) = self.subs.get(id) else { return Usage::default() };
        let links = sub
            .tracks()
            .iter()
            .filter(|_| !sub.filters().is_empty())
            .filter_map(|(link, _)| cx.view_link(link));
        Usage { remembered_ids: sub.seen().len(), reconnects: links.map(|link| link.reconnects()).sum() }
    }
}
