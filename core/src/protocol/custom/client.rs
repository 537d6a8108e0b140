//! Routes each event to the socket, topic or subscription that it concerns, and gives each topic its socket.

use super::description::Setup;
use super::parts::{ChannelId, Piece};
use super::recovery::{Newcomer, Subscriber};
use super::secrets::{add_values, note_secrets};
use super::session::{Calls, Shared, Socket};
use crate::api::{Immediate, RequestId, Result, SubId, WaitingWrite, custom};
use crate::collections::Table;
use crate::json::{RawJson, to_json};
use crate::protocol::seam::{Context, Event, Footing, Protocol, Usage};
use crate::runtime::{LinkId, Part, WriteId};
use crate::storage::Restored;
use crate::storage::stored::custom::{Checkpoint, Place, Write};
use crate::storage::stored::read_body;

/// A protocol that the app describes as data.
pub struct Custom {
    setup: Setup,
    sockets: Table<Socket>,
    /// The socket that topics share, unless each needs its own.
    shared_link: Option<LinkId>,
    /// The socket of each topic.
    homes: Table<LinkId>,
    subs: Table<Subscriber>,
    calls: Calls,
}

impl Custom {
    fn on<T>(
        &mut self,
        cx: &mut Context,
        link: LinkId,
        act: impl FnOnce(&mut Socket, &mut Shared) -> T,
    ) -> Option<T> {
        let mut shared = Shared { cx: cx.reborrow(), setup: &self.setup, subs: &mut self.subs };
        Some(act(self.sockets.get_mut(link)?, &mut shared))
    }

    fn home_of(&self, channel: ChannelId) -> LinkId {
        self.homes.get(channel).copied().unwrap_or_default()
    }

    fn add_socket(&mut self, cx: &mut Context, is_shared: bool) -> LinkId {
        let socket = Socket::new(cx, &self.setup, is_shared);
        let link = socket.link();
        self.sockets.insert(link, socket);
        link
    }

    fn join(&mut self, cx: &mut Context, sub: SubId, newcomer: Newcomer) {
        // The topics of a connection with one cursor go where their subscription follows that.
        let followed =
            self.subs.get(sub).filter(|_| self.setup.is_per_connection).and_then(Subscriber::first_channel);
        let shared = self.shared_link.and_then(|link| self.sockets.get(link));
        let shared = shared.filter(|socket| socket.can_take(&self.setup, &newcomer)).map(Socket::link);
        let link = followed
            .map(|channel| self.home_of(channel))
            .or(shared)
            .unwrap_or_else(|| self.add_socket(cx, false));
        if let Some(channel) = self.on(cx, link, |socket, shared| socket.join(shared, sub, newcomer)) {
            self.homes.insert(channel, link);
        }
    }

    fn leave(&mut self, cx: &mut Context, sub: SubId, channel: ChannelId) {
        let link = self.home_of(channel);
        if self.on(cx, link, |socket, shared| socket.leave(shared, sub, channel)) == Some(true) {
            self.homes.remove(channel);
        }
        if let Some(socket) = self.sockets.get_mut(link).filter(|socket| socket.is_unused()) {
            socket.close(cx);
            self.sockets.remove(link);
            cx.remove_link(link);
            cx.wake(Piece::Calls.part());
        }
    }

    /// Brings a subscription's channels in line with its topics.
    fn sync_topics(&mut self, cx: &mut Context, id: SubId, stored: &[(String, Place)], after_crash: bool) {
        let Some(sub) = self.subs.get_mut(id).filter(|sub| sub.is_started()) else { return };
        let (dropped, added) = sub.plan_changes(cx, &self.setup, stored, after_crash);
        dropped.into_iter().for_each(|channel| self.leave(cx, id, channel));
        added.into_iter().for_each(|newcomer| self.join(cx, id, newcomer));
        if let Some(sub) = self.subs.get_mut(id) {
            sub.save(cx);
            sub.wake(cx);
        }
    }

    fn start(&mut self, cx: &mut Context, id: SubId, restored: &Restored) {
        match self.subs.get_mut(id).map(|sub| sub.start(restored)) {
            Some(Ok(places)) => self.sync_topics(cx, id, &places, restored.unclean),
            Some(Err(error)) => cx.sub(id).fail_to_restore(error),
            None => {}
        }
    }

    fn stop(&mut self, cx: &mut Context, id: SubId) {
        let Some(sub) = self.subs.get_mut(id) else { return };
        let channels = sub.channels();
        if !channels.is_empty() {
            sub.save(cx);
        }
        channels.into_iter().for_each(|channel| self.leave(cx, id, channel));
        self.subs.remove(id);
    }

    fn run(&mut self, cx: &mut Context, part: Part) {
        match Piece::of(part) {
            Piece::Channel(id) => {
                _ = self.on(cx, self.home_of(id), |socket, shared| socket.run_channel(shared, id))
            }
            Piece::Socket(link) => _ = self.on(cx, link, Socket::run),
            Piece::Calls => self.calls.run(cx, &self.setup, &mut self.sockets),
            Piece::Subscriber(id) => _ = self.subs.get_mut(id).map(|sub| sub.run(cx)),
        }
    }
}

impl Protocol for Custom {
    type Options = custom::Options;
    /// The topics. `None` stands for everything that the socket carries.
    type Filter = Option<Vec<String>>;
    type SubscribeOptions = custom::SubscribeOptions;
    type Call = custom::Call;

    fn name() -> &'static str {
        "custom"
    }

    fn new(cx: &mut Context, options: custom::Options) -> Result<Self> {
        note_secrets(cx.secrets(), &options);
        cx.secrets().keep();
        let (sockets, homes, subs, calls) = Default::default();
        let mut custom =
            Self { setup: Setup::new(cx, options)?, sockets, shared_link: None, homes, subs, calls };
        custom.shared_link = (!custom.setup.has_socket_per_topic).then(|| custom.add_socket(cx, true));
        cx.enable_writes(Self::name());
        Ok(custom)
    }

    fn subscribe(
        &mut self,
        cx: &mut Context,
        sub: SubId,
        topics: Self::Filter,
        options: Self::SubscribeOptions,
    ) -> Result<()> {
        add_values(cx.secrets(), &options.values, false);
        cx.sub(sub).check_start(Checkpoint::read)?;
        self.subs
            .insert(sub, Subscriber::new(cx, &self.setup, sub, self.setup.check_topics(topics)?, options)?);
        Ok(())
    }

    fn update(&mut self, cx: &mut Context, id: SubId, topics: Self::Filter) -> Result<()> {
        let topics = self.setup.check_topics(topics)?;
        if let Some(sub) = self.subs.get_mut(id) {
            sub.set_topics(&self.setup, topics);
        }
        self.sync_topics(cx, id, &[], false);
        Ok(())
    }

    fn call(&mut self, cx: &mut Context, request: RequestId, call: custom::Call) -> Immediate {
        self.calls.add(cx, &self.setup, &self.sockets, request, call).map(|()| None)
    }

    fn handle(&mut self, cx: &mut Context, event: Event) {
        match event {
            Event::Frame(link, message) => {
                _ = self.on(cx, link, |socket, shared| socket.handle_message(shared, &message))
            }
            Event::Body(link, bytes) => {
                _ = self.on(cx, link, |socket, shared| socket.handle_body(shared, &bytes))
            }
            Event::Decoded(link, frames) => {
                _ = self.on(cx, link, |socket, shared| socket.handle_decoded(shared, frames))
            }
            Event::NotEncoded(link, frame, words) => {
                _ = self.on(cx, link, |socket, shared| socket.handle_not_encoded(shared, &frame, &words))
            }
            Event::Woke(part) => self.run(cx, part),
            Event::Dial(link) => _ = self.on(cx, link, Socket::dial),
            Event::Opened(link) => _ = self.on(cx, link, Socket::handle_opened),
            Event::Probe(link) => _ = self.on(cx, link, |socket, shared| socket.probe(shared)),
            Event::Renewed(link) => _ = self.on(cx, link, Socket::handle_renewed),
            Event::Down(link, failure) => {
                _ = self.on(cx, link, |socket, shared| socket.handle_down(shared, failure.as_ref()))
            }
            Event::LinkChanged(link) => cx.wake(Piece::Socket(link).part()),
            Event::Reply(Part { id, .. }, _, answer) => {
                _ = self
                    .on(cx, self.home_of(id), |socket, shared| socket.handle_page_reply(shared, id, answer))
            }
            Event::Started(sub, restored) => self.start(cx, sub, &restored),
            Event::Stopped(sub) => self.stop(cx, sub),
            Event::Flow(sub) => _ = self.subs.get_mut(sub).map(|sub| sub.handle_room(cx)),
            Event::Adopted(write) => self.calls.adopt(cx, &self.setup, write),
            Event::WriteChanged(write) => self.calls.handle_write_changed(cx, write),
            Event::Cancelled(request) => self.calls.cancel(cx, &mut self.sockets, request),
            Event::Closing => {
                self.sockets.values_mut().for_each(|socket| socket.close(cx));
                self.calls.close(cx);
            }
            _ => {}
        }
    }

    fn describe_write(&self, _: WriteId, body: &str, entry: &mut WaitingWrite) {
        if let Ok(Write { name, values, .. }) = read_body(body) {
            (entry.name, entry.values) = (Some(name), Some(RawJson::trusted(to_json(&values))));
        }
    }

    /// Of the topics on one socket, the one that has come least far speaks for all.
    fn footings(&self, cx: &Context, id: SubId) -> Vec<Footing> {
        let Some(sub) = self.subs.get(id).filter(|sub| sub.is_started()) else {
            return vec![Footing { server: self.setup.server.clone(), ..Footing::default() }];
        };
        let mut by_link = Table::<Footing>::default();
        for channel in sub.channels() {
            let link = self.home_of(channel);
            let footing =
                self.sockets.get(link).and_then(|it| it.footing(&self.setup, channel, cx.is_behind(id)));
            let is_worse = |new: &Footing| by_link.get(link).is_none_or(|old| new.phase < old.phase);
            footing.filter(is_worse).into_iter().for_each(|footing| by_link.insert(link, footing));
        }
        by_link.values().cloned().collect()
    }

    fn usage(&self, cx: &Context, sub: SubId) -> Usage {
        let Some(sub) = self.subs.get(sub) else { return Usage::default() };
        let links = sub.channels().into_iter().filter_map(|channel| cx.view_link(self.home_of(channel)));
        Usage {
            remembered_ids: sub.remembered_ids(),
            reconnects: links.map(|link| link.reconnects()).max().unwrap_or(0),
        }
    }
}
