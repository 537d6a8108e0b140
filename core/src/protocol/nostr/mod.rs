//! Nostr: live first, then repair. docs/nostr.md has the rules.

mod apply;
mod audit;
mod auth;
mod crash;
mod cursor;
mod earlier;
mod event;
mod fallback;
mod filter;
mod http;
mod info;
mod intake;
mod live;
mod message;
mod notices;
mod options;
mod page;
mod parts;
mod progress;
mod publish;
mod query;
mod reconcile;
mod refusal;
mod relay;
mod repair;
mod sending;
mod setback;
mod shown;
mod signer;
mod sizes;
mod slots;
mod split;
mod stored;
mod sub;
mod track;
mod verify;
mod versions;
mod walk;

use std::sync::Arc;

use self::filter::Filter;
use self::options::{Options, PageSource};
use self::publish::{Draft, Publish};
use self::relay::{AtRelay, Relay};
use self::stored::Stored;
use self::sub::Sub;
use self::track::Live;
use super::{Context, Frame, Immediate, Progress, Protocol, done, unknown_request};
use crate::connection::LinkId;
use crate::delivery::{Subscription, WriteId};
use crate::error::{Error, Result};
use crate::io::{Answer, CallId, Close, RequestId, SubId};
use crate::json::{Field, Fields};
use crate::settings::Settings;
use crate::storage::Restored;
use crate::table::Table;

/// Some relays close a client that has sent nothing for half an hour.
const KEEPALIVE_MS: u64 = 300_000;

struct Nostr {
    options: Options,
    relays: Table<Relay>,
    subs: Table<Sub>,
    publishes: Table<Publish>,
    drafts: Vec<Draft>,
}

pub(crate) fn build(cx: &mut Context, mut options: Fields) -> Result<Box<dyn Protocol>> {
    let urls = options.take("relays").required()?.distinct(Field::url)?;
    let (relays, subs, publishes, drafts) = Default::default();
    let mut nostr = Nostr {
        options: Options::read(&mut options, cx.settings.has_transport)?,
        relays,
        subs,
        publishes,
        drafts,
    };
    options.finish()?;
    urls.iter().for_each(|url| nostr.add_default_relay(cx, url));
    Ok(Box::new(nostr))
}

fn read_relays(field: &Field) -> Result<Option<Vec<String>>> {
    match field.distinct(Field::url)? {
        urls if urls.is_empty() && field.is_set() => Err(field.wrong("must name at least one relay")),
        urls => Ok(field.is_set().then_some(urls)),
    }
}

impl Nostr {
    fn at<'a>(&'a mut self, cx: &'a mut Context, link: LinkId) -> Option<AtRelay<'a>> {
        let relay = self.relays.get_mut(link)?;
        Some(AtRelay {
            cx,
            options: &self.options,
            relay,
            subs: &mut self.subs,
            publishes: &mut self.publishes,
        })
    }

    fn with_relay(&mut self, cx: &mut Context, link: LinkId, work: impl FnOnce(&mut AtRelay)) {
        if let Some(mut at) = self.at(cx, link) {
            work(&mut at);
        }
    }

    fn read_filters(&self, field: &Field) -> Result<Vec<Filter>> {
        Filter::read_all(field, self.options.source == PageSource::Buzz)
    }

    fn ensure_relay(&mut self, cx: &mut Context, url: &str) -> LinkId {
        self.relays.find(|relay| *relay.url == *url).unwrap_or_else(|| {
            let url: Arc<str> = url.into();
            let link = cx.add_link(url.clone());
            self.relays.insert(link, Relay::new(link, url, &self.options));
            link
        })
    }

    fn add_default_relay(&mut self, cx: &mut Context, url: &str) {
        let link = self.ensure_relay(cx, url);
        let Some(relay) = self.relays.get_mut(link) else { return };
        relay.is_default = true;
        for sub in self
            .subs
            .values_mut()
            .filter(|sub| sub.active && sub.uses(url, true) && sub.tracks.get(link).is_none())
        {
            sub.add_track(cx, link, &relay.url, true);
        }
    }

    fn remove_default_relay(&mut self, cx: &mut Context, url: &str) {
        let Some(link) = self.relays.find(|relay| *relay.url == *url) else { return };
        self.with_relay(cx, link, |at| {
            at.relay.is_default = false;
            for id in at.subs_where(|_| true) {
                if at.subs.get(id).is_some_and(|sub| sub.only_relays.is_none()) {
                    at.leave(id, Live::NOW);
                    at.subs.get_mut(id).into_iter().for_each(|sub| sub.remove_track(link));
                }
            }
        });
    }

    /// Disconnects from relays that only a finished subscription or publish had named.
    fn drop_unused_relays(&mut self, cx: &mut Context) {
        while let Some(link) = self.relays.find(|relay| {
            !relay.is_default
                && !self.subs.values().any(|sub| sub.tracks.get(relay.link).is_some())
                && !self.publishes.values().any(|publish| publish.names(relay.link))
        }) {
            self.release_relay(cx, link);
        }
    }

    fn release_relay(&mut self, cx: &mut Context, link: LinkId) {
        self.with_relay(cx, link, |at| {
            at.forget_connection();
            at.relay.info.abort(&mut at.cx.io);
        });
        self.relays.remove(link);
        cx.remove_link(link);
    }

    fn activate(&mut self, cx: &mut Context, id: SubId) {
        let urls = self.subs.get(id).and_then(|sub| sub.only_relays.clone());
        urls.iter().flatten().for_each(|url| _ = self.ensure_relay(cx, url));
        let Some(sub) = self.subs.get_mut(id) else { return };
        sub.active = true;
        for relay in self.relays.values() {
            if sub.uses(&relay.url, relay.is_default) {
                sub.add_track(cx, relay.link, &relay.url, false);
            }
        }
        sub.checkpoint(cx);
    }

    /// Takes a subscription off every feed. Relays that refused it get another chance.
    fn restart_sub(&mut self, cx: &mut Context, id: SubId) {
        for link in self.subs.get(id).map_or(Vec::new(), |sub| sub.tracks.ids()) {
            self.with_relay(cx, link, |at| {
                let throttled = at.track(id).is_some_and(|track| track.live == Live::Throttled);
                at.leave(id, if throttled { Live::Throttled } else { Live::NOW });
            });
        }
    }

    /// A socket that knows the old key cannot unlearn it, so it is replaced.
    fn set_signer(&mut self, cx: &mut Context, signer: &Field) -> Result<()> {
        let has_signer = signer.flag(false)?;
        if !has_signer && self.options.source == PageSource::Buzz {
            return Err(signer.wrong("is required when repair.source is \"buzz\""));
        }
        self.options.has_signer = has_signer;
        for relay in self.relays.values_mut().filter(|relay| relay.auth.has_begun()) {
            relay.auth.forget_connection(&mut cx.io);
            cx.with_link(relay.link, |link, io, _| link.cycle(io));
        }
        self.handle_resume(cx);
        Ok(())
    }

    fn remove_sub(&mut self, cx: &mut Context, id: SubId) {
        self.restart_sub(cx, id);
        if let Some(mut sub) = self.subs.remove(id) {
            sub.checkpoint(cx);
            cx.io.replan = true;
        }
    }
}

impl Protocol for Nostr {
    fn subscribe(
        &mut self,
        cx: &mut Context,
        id: SubId,
        delivery: &mut Subscription,
        filter: &Field,
        mut options: Fields,
    ) -> Result<()> {
        let mut sub = Sub::new(cx, id, self.read_filters(filter)?, self.options.lookback);
        sub.only_relays = read_relays(&options.take("relays"))?;
        sub.refresh =
            options.take("catchUp").choice([("cursor", false), ("refreshLatest", true)])?.unwrap_or(false);
        delivery.read_keep(&mut options)?;
        options.finish()?;
        self.subs.insert(id, sub);
        Ok(())
    }

    fn check_checkpoint(&self, checkpoint: &[u8]) -> Result<()> {
        Stored::read(checkpoint).map(drop)
    }

    fn start(&mut self, cx: &mut Context, id: SubId, restored: &Restored) -> Result<()> {
        self.subs.get_mut(id).map_or(Ok(()), |sub| sub.restore(cx, restored))?;
        self.activate(cx, id);
        Ok(())
    }

    fn update(&mut self, cx: &mut Context, id: SubId, filter: &Field) -> Result<()> {
        let filters = self.read_filters(filter)?;
        if self.subs.get(id).is_some_and(|sub| sub.active && sub.covers(&filters)) {
            return Ok(());
        }
        self.restart_sub(cx, id);
        match self.subs.get_mut(id) {
            Some(sub) if sub.active => {
                sub.update(cx, filters);
                sub.checkpoint(cx);
                cx.subs.get_mut(id).into_iter().for_each(Subscription::set_behind);
            }
            Some(sub) => sub.set_filters(filters),
            None => {}
        }
        Ok(())
    }

    fn stop(&mut self, cx: &mut Context, id: SubId) {
        self.remove_sub(cx, id);
    }

    fn progress(&self, cx: &Context, id: SubId) -> Progress {
        let mut progress = Progress::default();
        let Some(sub) = self.subs.get(id) else { return progress };
        progress.remembered_ids = sub.seen.len();
        for (link, track) in sub.tracks.iter().filter(|_| !sub.filters.is_empty()) {
            let Some(link) = cx.links.get(link) else { continue };
            progress.waiting |= link.open_socket().is_some()
                && matches!(track.live, Live::Wanted { .. } | Live::NeedsAuth { .. });
            progress.throttled |= link.open_socket().is_some() && track.live == Live::Throttled;
            progress.holes += track.holes();
            progress.reconnects += link.connections.saturating_sub(1);
        }
        progress
    }

    fn target(&mut self, cx: &mut Context, link: LinkId) -> Result<String> {
        let link = cx.links.get(link).ok_or_else(Error::closed)?;
        Ok(link.credentials.url.clone().unwrap_or_else(|| link.server.to_string()))
    }

    fn has_probe(&self) -> bool {
        true
    }

    fn probe(&mut self, cx: &mut Context, link: LinkId) {
        self.with_relay(cx, link, |at| at.send_probe());
    }

    fn keepalive_ms(&self, settings: &Settings) -> Option<u64> {
        Some(KEEPALIVE_MS.max(settings.watchdog.probe_after_ms))
    }

    fn handle_opened(&mut self, cx: &mut Context, link: LinkId) {
        if let Some(socket) = cx.links.get(link).and_then(|link| link.open_socket()) {
            self.with_relay(cx, link, |at| at.handle_opened(socket));
        }
    }

    fn handle_frame(&mut self, cx: &mut Context, link: LinkId, frame: Frame) {
        self.with_relay(cx, link, |at| at.handle_frame(frame));
    }

    fn handle_down(&mut self, cx: &mut Context, link: LinkId, failure: Option<&Close>) {
        self.with_relay(cx, link, |at| at.handle_down(failure));
    }

    fn handle_failed(&mut self, cx: &mut Context, link: LinkId, error: &Error) {
        self.with_relay(cx, link, |at| {
            at.subs_where(|track| !matches!(track.live, Live::Refused(_)))
                .into_iter()
                .for_each(|sub| at.refuse(sub, error.clone()))
        });
    }

    fn handle_reply(&mut self, cx: &mut Context, call: CallId, answer: Answer) {
        if let Some(at) = self.drafts.iter().position(|draft| draft.call == call) {
            let draft = self.drafts.remove(at);
            return self.handle_signed_draft(cx, &draft, answer);
        }
        for link in self.relays.ids() {
            let Some(mut at) = self.at(cx, link) else { continue };
            if let Some(page) = at.relay.pages.find(|page| page.call() == Some(call)) {
                return at.handle_page_reply(page, answer);
            } else if at.relay.auth.call() == Some(call) {
                return at.handle_auth_reply(answer);
            } else if at.relay.info.call() == Some(call) {
                let info = at.relay.info.handle_reply(&at.cx.io, answer);
                return info.into_iter().for_each(|info| at.relay.apply_info(&info, at.options));
            }
        }
    }

    fn handle_checked(&mut self, cx: &mut Context, call: CallId, valid: &[bool]) {
        if let Some(link) = self.relays.find(|relay| relay.intake.check == Some(call)) {
            self.with_relay(cx, link, |at| at.handle_checked(valid));
        }
    }

    fn handle_resume(&mut self, cx: &mut Context) {
        self.relays
            .ids()
            .into_iter()
            .for_each(|link| self.with_relay(cx, link, |at| at.retry_resting_publishes()));
        self.relays.values_mut().for_each(|relay| relay.auth.reconsider(self.options.auth));
        for sub in self.subs.values_mut().filter(|sub| sub.query.is_none()) {
            sub.tracks
                .values_mut()
                .filter(|track| matches!(track.live, Live::Refused(_)))
                .for_each(|track| track.live = Live::NOW);
        }
    }

    fn tick(&mut self, cx: &mut Context) {
        for link in self.relays.ids() {
            match cx.links.get(link).map(|link| link.failure().cloned()) {
                // A subscription made after the link gave up would wait for ever.
                Some(Some(error)) => {
                    self.handle_failed(cx, link, &error);
                    self.with_relay(cx, link, |at| at.tick());
                }
                Some(None) => self.with_relay(cx, link, |at| at.tick()),
                None => self.release_relay(cx, link),
            }
        }
        self.settle_publishes(cx);
        self.subs.ids().into_iter().for_each(|id| self.tick_progress(cx, id));
        self.drop_unused_relays(cx);
    }

    fn request(&mut self, cx: &mut Context, id: RequestId, name: &str, mut args: Fields) -> Immediate {
        match name {
            "publish" => return self.publish(cx, id, args),
            "query" => return self.query(cx, id, args),
            "addRelay" => self.add_default_relay(cx, &args.take("url").url()?),
            "removeRelay" => self.remove_default_relay(cx, &args.take("url").url()?),
            "setSigner" => self.set_signer(cx, &args.take("signer"))?,
            "setForeground" => {
                let sub = args
                    .take("sub")
                    .integer(0, u32::MAX.into())?
                    .and_then(|sub| self.subs.get_mut(sub as SubId));
                sub.ok_or_else(Error::closed)?.foreground = args.take("foreground").flag(true)?;
            }
            _ => return Err(unknown_request(name)),
        }
        done()
    }

    fn cancel(&mut self, cx: &mut Context, request: Option<RequestId>) {
        self.cancel_publishes(cx, request);
        for id in self.subs.ids().into_iter().filter(|id| request.is_none_or(|request| request == *id)) {
            if self.subs.get(id).is_some_and(|sub| sub.query.is_some()) {
                self.remove_sub(cx, id);
                cx.io.done(id, Err(request.map_or_else(Error::closed, |_| Error::cancelled())));
            }
        }
    }

    fn adopt_write(&mut self, cx: &mut Context, write: WriteId) {
        if let Err(error) = self.adopt_publish(cx, write) {
            cx.writes.finish(&mut cx.io, write, Err(error));
        }
    }
}
