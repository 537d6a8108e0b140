//! Routes each event to the subscription that it concerns.

use std::convert::Infallible;
use std::sync::Arc;

use super::filter::Filter;
use super::instances::Instances;
use super::position::Position;
use super::socket::Socket;
use crate::api::{Immediate, RequestId, Result, SubId, jetstream};
use crate::collections::Table;
use crate::protocol::seam::{Context, Event, Footing, Protocol, Usage};
use crate::runtime::LinkId;

/// The Jetstream protocol.
pub struct Jetstream {
    instances: Arc<Instances>,
    sockets: Table<Socket>,
    subs_by_link: Table<SubId>,
}

impl Jetstream {
    /// The JSON of the event in a frame. A host needs it for a frame that it has parsed itself.
    pub fn event_text(frame: &str) -> String {
        super::frame::event_text(frame)
    }

    /// Changes a subscription, which may add or remove its link.
    fn change(&mut self, sub: SubId, change: impl FnOnce(&mut Socket)) {
        let Some(socket) = self.sockets.get_mut(sub) else { return };
        socket.link().and_then(|link| self.subs_by_link.remove(link));
        change(socket);
        socket.link().inspect(|link| self.subs_by_link.insert(*link, sub));
    }

    fn on(&mut self, link: LinkId, act: impl FnOnce(&mut Socket)) {
        if let Some(socket) = self.subs_by_link.get(link).and_then(|sub| self.sockets.get_mut(*sub)) {
            act(socket);
        }
    }
}

impl Protocol for Jetstream {
    type Options = jetstream::Options;
    type Filter = jetstream::Filter;
    type SubscribeOptions = ();
    type Call = Infallible;

    fn name() -> &'static str {
        "jetstream"
    }

    fn new(_: &mut Context, options: jetstream::Options) -> Result<Self> {
        let (sockets, subs_by_link) = Default::default();
        Ok(Self { instances: Arc::new(Instances::new(&options)?), sockets, subs_by_link })
    }

    fn subscribe(&mut self, cx: &mut Context, sub: SubId, filter: jetstream::Filter, (): ()) -> Result<()> {
        cx.sub(sub).check_start(Position::read)?;
        let filter = Filter::new(filter, &self.instances.urls)?;
        cx.sub(sub).refetch_after_failures();
        cx.sub(sub).set_gap_unit(1);
        self.sockets.insert(sub, Socket::new(cx, sub, &self.instances, filter));
        Ok(())
    }

    fn update(&mut self, cx: &mut Context, sub: SubId, filter: jetstream::Filter) -> Result<()> {
        let filter = Filter::new(filter, &self.instances.urls)?;
        self.change(sub, |socket| socket.update(cx, filter));
        Ok(())
    }

    fn call(&mut self, _: &mut Context, _: RequestId, call: Infallible) -> Immediate {
        match call {}
    }

    fn handle(&mut self, cx: &mut Context, event: Event) {
        match event {
            Event::Frame(link, frame) => self.on(link, |socket| socket.handle_frame(cx, frame)),
            Event::Parsed(link, frame) => self.on(link, |socket| socket.handle_parsed(cx, frame)),
            Event::Downloaded(link, body) => self.on(link, |socket| socket.handle_dictionary(cx, &body)),
            Event::Dial(link) => self.on(link, |socket| socket.dial(cx)),
            Event::Opened(link) => self.on(link, |socket| socket.handle_opened(cx)),
            Event::Down(link, failure) => self.on(link, |socket| socket.handle_down(cx, failure.as_ref())),
            Event::Failed(link, error) => self.on(link, |socket| socket.fail(cx, error)),
            Event::LinkChanged(link) => self.on(link, |socket| socket.wake(cx)),
            Event::Woke(part) => self.change(part.id, |socket| socket.run(cx)),
            Event::Started(sub, restored) => self.change(sub, |socket| socket.start(cx, &restored)),
            Event::Flow(sub) => self.change(sub, |socket| socket.wake(cx)),
            Event::Rewound(sub, rewind) => self.change(sub, |socket| socket.rewind(cx, &rewind)),
            Event::Stopped(sub) => {
                self.change(sub, |socket| socket.stop(cx));
                self.sockets.remove(sub);
            }
            _ => {}
        }
    }

    fn footings(&self, cx: &Context, sub: SubId) -> Vec<Footing> {
        self.sockets.get(sub).and_then(|socket| socket.footing(cx.is_behind(sub))).into_iter().collect()
    }

    fn usage(&self, cx: &Context, sub: SubId) -> Usage {
        self.sockets.get(sub).map(|socket| socket.usage(cx)).unwrap_or_default()
    }
}
