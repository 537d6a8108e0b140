//! A fourth protocol, written against the core's public names alone. docs/architecture.md explains it.
//!
//! A subscription has a socket of its own. The client says `FROM <topic> <number>`. The server sends
//! `LINE <number> <text>` for each line from there on, `GONE <number>` if it has nothing older than
//! that, and `LIVE` once it has sent all that it has.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use restitch_core::protocol::{Checkpoint, Context, Event, Frame, LinkId, LinkOptions, Protocol, Restored};
use restitch_core::{CaughtUp, Error, ErrorCode, Gap, GapReason, Immediate, Item, RequestId, SubId};

struct Reader {
    topic: String,
    link: Option<LinkId>,
    /// The number of the next line to deliver.
    next: u64,
}

pub struct Lines {
    url: Arc<str>,
    readers: BTreeMap<SubId, Reader>,
    by_link: BTreeMap<LinkId, SubId>,
}

fn read_checkpoint(bytes: &[u8]) -> Result<u64, Error> {
    let damaged = |_| Error::new(ErrorCode::StoreCorrupt, "a stored line number is damaged");
    bytes.try_into().map(u64::from_be_bytes).map_err(damaged)
}

impl Lines {
    fn start(&mut self, cx: &mut Context, sub: SubId, restored: &Restored) -> Option<()> {
        let reader = self.readers.get_mut(&sub)?;
        match restored.checkpoint.as_deref().map_or(Ok(1), read_checkpoint) {
            Ok(next) => reader.next = next,
            Err(error) => {
                cx.sub(sub).fail_to_restore(error);
                return None;
            }
        }
        let link = cx.add_link(self.url.clone(), LinkOptions::default());
        reader.link = Some(link);
        self.by_link.insert(link, sub);
        Some(())
    }

    fn stop(&mut self, cx: &mut Context, sub: SubId) -> Option<()> {
        let link = self.readers.remove(&sub)?.link?;
        self.by_link.remove(&link);
        cx.remove_link(link);
        Some(())
    }

    fn ask(&mut self, cx: &mut Context, link: LinkId) -> Option<()> {
        let sub = *self.by_link.get(&link)?;
        let Reader { topic, next, .. } = self.readers.get(&sub)?;
        cx.sub(sub).set_behind();
        cx.link(link).send(format!("FROM {topic} {next}"));
        cx.link(link).set_restored();
        Some(())
    }

    /// Returns `None` for a frame that cannot be read.
    fn receive(&mut self, cx: &mut Context, link: LinkId, frame: Frame) -> Option<()> {
        let (Frame::Text(text), sub) = (frame, *self.by_link.get(&link)?) else { return None };
        let (reader, mut words) = (self.readers.get_mut(&sub)?, text.splitn(3, ' '));
        let (kind, number) = (words.next()?, words.next().and_then(|number| number.parse::<u64>().ok()));
        let mut handle = cx.sub(sub);
        match (kind, number) {
            ("LIVE", None) => {
                handle.push_caught_up(&CaughtUp::default());
                handle.set_may_repeat(false);
            }
            ("LINE", Some(number)) if number < reader.next => handle.count_duplicate(),
            ("LINE", Some(number)) => {
                let payload = serde_json::to_string(words.next()?).ok()?;
                let (id, redelivered) = (number.to_string(), handle.may_repeat());
                handle.push_event(Item { id, redelivered, payload, ..Item::default() }, None, None);
                reader.next = number + 1;
            }
            ("GONE", Some(oldest)) if oldest > reader.next => {
                handle.push_gap(Gap::between(reader.next, oldest - 1, GapReason::CursorTooOld, &self.url));
                reader.next = oldest;
            }
            _ => return None,
        }
        handle.advance(Checkpoint::new(reader.next.to_be_bytes().to_vec(), 0));
        cx.slow_down_for(sub, link);
        Some(())
    }

    fn read_on(&mut self, cx: &mut Context, sub: SubId) -> Option<()> {
        let link = self.readers.get(&sub)?.link.filter(|_| cx.sub(sub).wants_more())?;
        cx.link(link).read_on();
        Some(())
    }
}

impl Protocol for Lines {
    /// The server's URL.
    type Options = String;
    /// A topic.
    type Filter = String;
    type SubscribeOptions = ();
    type Call = Infallible;

    fn name() -> &'static str {
        "lines"
    }

    fn new(_cx: &mut Context, url: String) -> Result<Self, Error> {
        Ok(Self { url: url.into(), readers: BTreeMap::new(), by_link: BTreeMap::new() })
    }

    fn subscribe(&mut self, cx: &mut Context, sub: SubId, topic: String, (): ()) -> Result<(), Error> {
        if topic.contains(' ') {
            return Err(Error::invalid("topic", "must be one word"));
        }
        cx.sub(sub).check_start(read_checkpoint)?;
        self.readers.insert(sub, Reader { topic, link: None, next: 1 });
        Ok(())
    }

    fn update(&mut self, _cx: &mut Context, _sub: SubId, _topic: String) -> Result<(), Error> {
        Err(Error::invalid("topic", "cannot be changed"))
    }

    fn call(&mut self, _cx: &mut Context, _request: RequestId, call: Infallible) -> Immediate {
        match call {}
    }

    fn handle(&mut self, cx: &mut Context, event: Event) {
        match event {
            Event::Started(sub, restored) => _ = self.start(cx, sub, &restored),
            Event::Stopped(sub) => _ = self.stop(cx, sub),
            Event::Flow(sub) => _ = self.read_on(cx, sub),
            Event::Dial(link) => cx.link(link).dial(Ok(self.url.to_string())),
            Event::Opened(link) => _ = self.ask(cx, link),
            Event::Frame(link, frame) => {
                self.receive(cx, link, frame).unwrap_or_else(|| cx.bad_frame(&self.url, "it is no line"));
            }
            _ => {}
        }
    }
}
