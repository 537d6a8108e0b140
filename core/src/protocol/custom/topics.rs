//! The topics that a subscription asks for, and the streams that follow from them.

use super::Custom;
use super::description::{CatchUp, CursorKind};
use super::event::Cursor;
use super::guess::Guess;
use super::lane::ChannelId;
use super::stored::Place;
use super::sub::Stream;
use crate::delivery::Subscription;
use crate::error::{Error, Result};
use crate::fingerprint::{Fingerprints, fingerprint};
use crate::io::SubId;
use crate::json::Field;
use crate::protocol::Context;

impl Custom {
    /// No topic at all stands for everything that the socket carries.
    pub(super) fn read_topics(&self, field: &Field) -> Result<Vec<String>> {
        let names_topic = self.url.uses("topic")
            || self.description.subscribe.as_ref().is_some_and(|subscribe| subscribe.send.uses("topic"));
        if !field.is_set() {
            return if names_topic { Err(field.wrong("is required")) } else { Ok(vec![String::new()]) };
        }
        self.check_topics_can_share()?;
        field.distinct(Field::non_empty_text)
    }

    pub(super) fn check_topics_can_share(&self) -> Result<()> {
        if self.description.event.topic.is_some() || self.topic_per_socket {
            return Ok(());
        }
        Err(Error::invalid("protocol.event.topic", "is required to subscribe to topics on one socket"))
    }

    /// Brings a subscription's streams in line with its topics. After a crash, a topic with nothing
    /// stored may have been live.
    pub(super) fn sync_topics(&mut self, cx: &mut Context, member: SubId, after_crash: bool) {
        let Some(sub) = self.subs.get_mut(member) else { return };
        let mut wanted = Fingerprints::default();
        sub.topics.iter().for_each(|topic| _ = wanted.insert(fingerprint(topic), 0));
        let is_dropped =
            |(_, stream): &(ChannelId, &Stream)| wanted.remove(&fingerprint(&stream.topic)).is_none();
        let dropped: Vec<_> = sub.streams.iter().filter(is_dropped).map(|(id, _)| id).collect();
        let added: Vec<_> =
            sub.topics.iter().filter(|topic| wanted.contains_key(&fingerprint(topic))).cloned().collect();

        // A time is a cursor before any event has come, so the first connection is covered too.
        let now = self
            .description
            .cursor
            .unit_us
            .filter(|_| sub.catch_up == CatchUp::Cursor)
            .map(|unit| cx.io.now.unix_micros() / unit);
        let first = sub.first_cursor.take();
        let may_have_lost = after_crash && first.is_none() && sub.catch_up != CatchUp::RefreshLatest;
        let is_exact =
            first.is_some() && self.description.cursor.kind == CursorKind::Sequence && first != self.earliest;
        let is_guessed = first.is_none() && now.is_some() && self.can_resume;
        let cursor = first.or(now.map(|now| Cursor { json: now.to_string(), rank: Some(now.into()) }));
        let fresh = Place {
            floor: cursor.as_ref().and_then(|cursor| cursor.rank),
            cursor,
            is_exact,
            ..Place::default()
        };
        let mut restored =
            self.subs.get_mut(member).map(|sub| std::mem::take(&mut sub.restored)).unwrap_or_default();

        dropped.into_iter().for_each(|id| self.leave(cx, member, id));
        for topic in &added {
            let stored = restored.iter().position(|place| place.0 == *topic).map(|at| restored.remove(at).1);
            let is_placed = stored.as_ref().is_some_and(|place| place.has_run || place.cursor.is_some());
            let id = self.join(cx, member, topic, stored.unwrap_or_else(|| fresh.clone()));
            if let Some(stream) = self.subs.get_mut(member).and_then(|sub| sub.streams.get_mut(id))
                && let Some(start) = stream.place.floor.filter(|_| is_guessed && !stream.place.is_exact)
            {
                stream.guess = Guess::new(&self.description.cursor, start, stream.place.has_run);
            }
            if let Some(sub) = self.subs.get_mut(member).filter(|_| may_have_lost && !is_placed) {
                sub.gap(cx, id, [None, None], "noCursor");
            }
        }
        self.subs.get_mut(member).into_iter().for_each(|sub| sub.checkpoint(cx));
        cx.subs.get_mut(member).into_iter().filter(|_| !added.is_empty()).for_each(Subscription::set_behind);
    }
}
