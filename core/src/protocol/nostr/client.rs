//! A Nostr client: the app's requests, and which relay or subscription each event is for.

use std::sync::Arc;

use super::config::{Config, PageSource, check_relays};
use super::on_relay::OnRelay;
use super::pieces::{Piece, wake_relay, wake_sub};
use super::progress::Standing;
use super::publish::{Outgoing, Publisher, RelayNews, Terms};
use super::query::Query;
use super::relay::Relays;
use super::session::Session;
use super::subscription::{Filter, Mode, Sub, Subs, read_checkpoint};
use crate::api::nostr::{self as api, Call, QueryOptions};
use crate::api::{CatchUp, Error, Immediate, RequestId, Response, Result, SubId};
use crate::collections::Table;
use crate::protocol::seam::{Context, Event, Protocol, Usage};
use crate::runtime::{LinkId, check, url};
use crate::storage::Restored;

/// NIP-01 relays. Each subscription goes live first, and then reads what it missed.
pub struct Nostr {
    relays: Relays,
    /// One for each relay, from the first time that it has something to do.
    sessions: Table<Session>,
    subs: Subs,
    publisher: Publisher,
}

impl Nostr {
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
                    .is_some_and(|sub| sub.only_relays().is_none() && sub.tracks().contains(link))
                {
                    session.requests().forget(at, id);
                    at.subs.edit(&mut at.cx, id).into_iter().for_each(|sub| sub.remove_track(link));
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
        let Some(sub) = self.subs.edit(cx, id) else { return };
        sub.only_relays().into_iter().flatten().for_each(|url| _ = self.relays.ensure(cx, url));
        sub.set_started();
        for relay in self.relays.table().values() {
            if sub.uses(relay.url(), relay.is_default()) {
                sub.add_track(cx, relay.link(), relay.url(), false);
            }
        }
        sub.checkpoint(cx);
    }

    fn remove_sub(&mut self, cx: &mut Context, id: SubId) {
        self.on_relays_of(cx, id, |session, at| session.requests().forget(at, id));
        self.subs.remove(id).into_iter().for_each(|mut sub| sub.checkpoint(cx));
        // Its timers end with this last run.
        wake_sub(cx, id);
    }

    fn query(
        &mut self,
        cx: &mut Context,
        id: RequestId,
        filters: Vec<api::Filter>,
        options: QueryOptions,
    ) -> Result<()> {
        let filters = self.check_filters(cx, filters)?;
        let query =
            Query::new(cx.now(), &options, filters.iter().filter_map(|filter| filter.load().limit).max())?;
        let filters = filters.into_iter().filter_map(|filter| filter.for_query(&query)).collect();
        let relays = check_relays(options.relays)?;
        self.subs.insert(Sub::new(
            cx,
            id,
            Mode::Query(query),
            filters,
            relays,
            self.relays.config().lookback,
        ));
        self.begin_reading(cx, id);
        Ok(())
    }

    fn end_query(&mut self, cx: &mut Context, id: RequestId, result: Result<Response>) {
        if self.subs.get(id).is_some_and(|sub| sub.query().is_some()) {
            self.remove_sub(cx, id);
            cx.answer(id, result);
        }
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
            Piece::Deadlines(link) => self.on_relay(cx, link, Session::run_deadlines),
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
                let mut is_unused = false;
                self.on_relay(cx, link, |session, at, publisher| {
                    session.run_pages(at);
                    is_unused =
                        !at.relay.is_default() && !session.requests().has_readers() && !publisher.needs(link);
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
        } else if let Some(result) = standing.query_result(cx) {
            self.end_query(cx, id, result);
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
        let urls =
            check::distinct("relays", check::required("relays", options.relays.as_ref())?, url::normalize)?;
        let relays = Relays::new(Config::new(&options, cx.settings().has_transport)?, options.has_signer);
        let mut nostr = Self {
            relays,
            sessions: Table::default(),
            subs: Subs::default(),
            publisher: Publisher::default(),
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
        let (filters, relays) = (self.check_filters(cx, filters)?, check_relays(options.relays)?);
        let mode = match options.catch_up {
            None | Some(CatchUp::Cursor) => Mode::Follow,
            Some(CatchUp::RefreshLatest) => Mode::Refresh,
            Some(CatchUp::None | CatchUp::Snapshot) => {
                return Err(Error::invalid("catchUp", r#"must be "cursor" or "refreshLatest""#));
            }
        };
        cx.sub(id).check_start(read_checkpoint)?;
        cx.sub(id).set_keep(options.keep);
        self.subs.insert(Sub::new(cx, id, mode, filters, relays, self.relays.config().lookback));
        Ok(())
    }

    fn update(&mut self, cx: &mut Context, id: SubId, filters: Vec<api::Filter>) -> Result<()> {
        let filters = self.check_filters(cx, filters)?;
        if self.subs.get(id).is_some_and(|sub| !sub.covers(&filters)) {
            self.on_relays_of(cx, id, |session, at| session.requests().restart(at, id));
            self.subs
                .edit(cx, id)
                .into_iter()
                .zip([filters])
                .for_each(|(sub, filters)| sub.update(cx, filters));
        }
        Ok(())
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
            Event::Stopped(sub) => self.remove_sub(cx, sub),
            Event::Flow(sub) => wake_sub(cx, sub),
            Event::Adopted(write) => self.publisher.adopt(cx, &mut self.relays, write),
            Event::WriteChanged(write) => Piece::Publish(write).wake(cx),
            Event::Resumed => self.resume(cx),
            Event::Cancelled(request) => {
                self.publisher.cancel(cx, request);
                self.end_query(cx, request, Err(Error::cancelled()));
            }
            Event::Closing => {
                self.publisher.close(cx);
                self.subs.ids().into_iter().for_each(|id| self.end_query(cx, id, Err(Error::closed())));
            }
            // A link's failure reaches each subscription as it is reviewed.
            Event::Failed(..) | Event::Renewed(_) | Event::Rewound(..) => {}
            // A relay is dialled as a plain WebSocket.
            Event::Body(..) | Event::Decoded(..) | Event::NotEncoded(..) => {}
        }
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
