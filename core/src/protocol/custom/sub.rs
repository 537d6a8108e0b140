//! One subscription across its topics: dedupe, delivery and the stored checkpoint.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::description::{CatchUp, CursorKind, CursorRule};
use super::event::{Cursor, Event};
use super::lane::ChannelId;
use crate::delivery::{Gap, Item, Source};
use crate::error::Result;
use crate::fingerprint::fingerprint;
use crate::io::SubId;
use crate::json::quote;
use crate::protocol::Context;
use crate::resume::SeenLog;
use crate::storage::{Checkpoint, Restored, Stamp, decode_tagged, encode_tagged};
use crate::table::Table;

const TAG: u8 = b'c';
/// Up to this many topics, each item's checkpoint is exact. Beyond, writing one would cost too much.
const EXACT_TOPICS: usize = 16;
/// How many identities a checkpoint lists, for cursors that several events can share.
const RECENT: usize = 32;

/// The part of a stream that is stored.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Place {
    pub cursor: Option<Cursor>,
    /// The cursor is an event's own or the server's head, so the next in a sequence is known.
    pub is_exact: bool,
    /// Nothing older than this was asked for, whatever the overlap.
    pub floor: Option<u128>,
    pub epoch: Option<String>,
    /// It has been live, so from now on a time without a connection may hide events.
    pub has_run: bool,
}

/// One topic of one subscription.
#[derive(Default)]
pub(super) struct Stream {
    pub topic: String,
    pub place: Place,
    pub flow: Flow,
    /// Events that came ahead of a hole in a sequence, in order.
    pub held: VecDeque<Event>,
    /// The newest cursor that the server is known to have.
    pub head: Option<u128>,
    /// When to act on a hole.
    pub repair_at: Option<u64>,
    pub resumed: Option<Resumed>,
    /// The rank from which a resume has met only silence, and pages have been asked in vain.
    pub silent_from: Option<u128>,
    pub paged_from: Option<u128>,
    pub is_paging: bool,
    pub is_replaying: bool,
    /// The server was not asked for this cursor, so the replay must show that it reaches back to it.
    pub is_unproven: bool,
    /// The head that the server announced, which ends the replay.
    pub replay_to: Option<u128>,
    /// Without a head, a busy topic's replay is taken to be over at this time.
    pub replay_ends_by: u64,
    pub needs_refresh: bool,
    /// Since the topic was restored: whether a live value came, its rank, and a refreshed value's.
    pub has_live: bool,
    pub latest: Option<u128>,
    pub shown: Option<u128>,
    /// It has been off its topic for a time.
    pub was_away: bool,
    /// After an unclean stop, the app may have seen what is replayed before the first live event.
    pub is_doubted: bool,
}

/// What the server was asked to replay of a sequence.
#[derive(Clone, Copy)]
pub(super) struct Resumed {
    pub from: u128,
    /// The newest rank that it had by then. A hole above this one has not been asked for.
    pub to: Option<u128>,
    /// It has sent something later than `from`, so what it left out is gone.
    pub is_answered: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Flow {
    /// It takes nothing until its topic is subscribed for it.
    #[default]
    Joining,
    On,
    /// The buffer filled, and events are passing it by.
    Throttled,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    count: u64,
    places: Vec<(String, Place)>,
    recent: VecDeque<[u8; 16]>,
}

impl Stored {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        decode_tagged(TAG, bytes)
    }
}

pub(super) struct Sub {
    pub id: SubId,
    pub catch_up: CatchUp,
    pub topics: Vec<String>,
    /// Where new topics start.
    pub first_cursor: Option<Cursor>,
    pub streams: Table<Stream>,
    pub seen: SeenLog,
    pub restored: Vec<(String, Place)>,
    pub server: Arc<str>,
    /// Events so far. Cursors may have no order, so stamps are placed by this.
    count: u64,
    recent: VecDeque<[u8; 16]>,
    since_checkpoint: usize,
    pub wants_checkpoint: bool,
}

impl Sub {
    pub fn new(
        id: SubId,
        server: Arc<str>,
        catch_up: CatchUp,
        topics: Vec<String>,
        first_cursor: Option<Cursor>,
    ) -> Self {
        let (streams, seen, restored, recent) = Default::default();
        Self {
            id,
            catch_up,
            topics,
            first_cursor,
            streams,
            seen,
            restored,
            server,
            count: 0,
            recent,
            since_checkpoint: 0,
            wants_checkpoint: false,
        }
    }

    pub fn restore(&mut self, restored: &Restored) -> Result<()> {
        restored.stamps.iter().for_each(|stamp| self.seen.insert(stamp.fingerprint(), stamp.at));
        if let Some(bytes) = &restored.checkpoint {
            Stored { count: self.count, places: self.restored, recent: self.recent } = Stored::read(bytes)?;
            self.recent
                .iter()
                .for_each(|identity| self.seen.insert(u128::from_le_bytes(*identity), self.count));
        }
        self.count = restored.stamps.iter().fold(self.count, |count, stamp| count.max(stamp.at));
        Ok(())
    }

    pub fn checkpoint(&mut self, cx: &mut Context) {
        let places = self.streams.values().map(|stream| (stream.topic.clone(), stream.place.clone()));
        let stored = Stored { count: self.count, places: places.collect(), recent: self.recent.clone() };
        let keep_from = self.count.saturating_sub(cx.settings.max_remembered_ids as u64 / 2);
        (self.since_checkpoint, self.wants_checkpoint) = (0, false);
        if let Some(sub) = cx.subs.get_mut(self.id) {
            sub.advance(
                &mut cx.io,
                Checkpoint { bytes: encode_tagged(TAG, &stored), keep_from, keep_also: Vec::new() },
            );
        }
    }

    /// Many topics change at once on a connect, and one checkpoint serves them all.
    pub fn checkpoint_soon(&mut self) {
        self.wants_checkpoint = true;
    }

    /// Stops taking a topic's events until it is subscribed again.
    pub fn step_out(&mut self, channel: ChannelId) {
        if let Some(stream) = self.streams.get_mut(channel).filter(|stream| stream.flow == Flow::On) {
            (stream.flow, stream.was_away) = (Flow::Joining, true);
        }
    }

    pub fn throttle(&mut self, cx: &mut Context, channel: ChannelId) {
        if let Some((stream, sub)) = self.streams.get_mut(channel).zip(cx.subs.get_mut(self.id)) {
            stream.flow = Flow::Throttled;
            sub.set_behind();
            cx.io.replan = true;
        }
    }

    pub fn gap(
        &mut self,
        cx: &mut Context,
        channel: ChannelId,
        range: [Option<&Cursor>; 2],
        reason: &'static str,
    ) {
        let (Some(stream), Some(sub)) = (self.streams.get(channel), cx.subs.get_mut(self.id)) else { return };
        let [from, to] = range.map(|cursor| cursor.map(|cursor| quote(&cursor.text())));
        let suspected = reason != "skipped" && reason != "overflow";
        sub.push_gap(
            &mut cx.io,
            &Gap { from, to, reason, suspected, server: &self.server, topic: Some(&stream.topic) },
        );
    }

    /// Reports that what follows the stream's cursor may be lost, and starts it afresh.
    pub fn lose_place(
        &mut self,
        cx: &mut Context,
        channel: ChannelId,
        next: Option<Cursor>,
        reason: &'static str,
    ) {
        let Some(stream) = self.streams.get_mut(channel) else { return };
        let place = &mut stream.place;
        let from = std::mem::replace(&mut place.cursor, next);
        (place.is_exact, place.floor, place.has_run) = (false, None, false);
        (stream.head, stream.repair_at) = (None, None);
        stream.held.clear();
        self.gap(cx, channel, [from.as_ref(), None], reason);
        self.checkpoint(cx);
    }

    /// Gives the app an event unless it has had it. Returns false if there is no room.
    pub fn deliver(
        &mut self,
        cx: &mut Context,
        rule: &CursorRule,
        channel: ChannelId,
        event: &Event,
        source: Source,
    ) -> bool {
        let (Some(stream), Some(sub)) = (self.streams.get_mut(channel), cx.subs.get_mut(self.id)) else {
            return true;
        };
        let topic = event.topic.as_ref().filter(|_| stream.topic.is_empty()).unwrap_or(&stream.topic).clone();
        let (by_cursor, place) = (self.catch_up == CatchUp::Cursor, &mut stream.place);
        // Events can share a time, so without an id only their content tells them apart.
        let fallback = if rule.kind == CursorKind::Time {
            Some(&event.payload)
        } else {
            event.cursor.as_ref().map(|cursor| &cursor.json)
        };
        let identity = event
            .id
            .as_ref()
            .or(fallback.filter(|_| by_cursor))
            .filter(|_| source != Source::Refresh)
            .map(|id| {
                let time =
                    event.cursor.as_ref().filter(|_| event.id.is_none()).map_or("", |cursor| &cursor.json);
                fingerprint(
                    [&quote(&topic), place.epoch.as_deref().unwrap_or(""), "\n", time, "\n", id].concat(),
                )
            });
        let slot = sub.keep_latest.then(|| fingerprint(&topic));
        let is_known = identity.is_some_and(|identity| self.seen.contains(identity));
        if is_known {
            sub.counters.duplicates += 1;
        } else if !sub.accepts(slot) {
            return false;
        }
        let is_behind = place.is_exact
            && event.rank().is_some()
            && event.rank() < place.cursor.as_ref().and_then(|cursor| cursor.rank);
        // A known event with an opaque cursor may be one that this stream is already past.
        if by_cursor && !is_behind && (!is_known || event.rank().is_some()) {
            (place.cursor, place.is_exact) = (event.cursor.clone(), true);
        }
        place.floor = place.floor.map(|floor| event.rank().map_or(floor, |rank| floor.min(rank)));
        if is_known {
            return true;
        }

        self.count = self.count.saturating_add(1);
        let cursor = event.cursor.as_ref().map(Cursor::text).unwrap_or_default();
        let id = event.id.clone().unwrap_or_else(|| cursor.clone());
        stream.is_doubted &= source == Source::Replay;
        let item = Item {
            source,
            redelivered: stream.is_doubted,
            id,
            server: self.server.clone(),
            topic,
            cursor,
            payload: event.payload.clone(),
            ..Item::default()
        };
        if let Some((unit_us, time)) =
            rule.unit_us.zip(event.rank().and_then(|rank| u64::try_from(rank).ok()))
        {
            sub.lag_ms = cx.io.now.wall_ms.saturating_sub(time.saturating_mul(unit_us) / 1000);
        }
        let stamp =
            identity.filter(|_| by_cursor).map(|identity| Stamp::from_fingerprint(self.count, identity));
        sub.push_event(&mut cx.io, item, stamp, slot);
        if let Some(identity) = identity {
            self.remember(cx, identity, rule.kind != CursorKind::Sequence);
        }
        self.since_checkpoint += 1;
        if by_cursor && (self.streams.len() <= EXACT_TOPICS || self.since_checkpoint >= self.streams.len()) {
            self.checkpoint(cx);
        }
        true
    }

    fn remember(&mut self, cx: &Context, identity: u128, in_checkpoint: bool) {
        self.seen.insert(identity, self.count);
        while self.seen.len() > cx.settings.max_remembered_ids / 2
            && self.seen.drop_oldest_below(u64::MAX).is_some()
        {}
        if in_checkpoint {
            self.recent.drain(..usize::from(self.recent.len() >= RECENT));
            self.recent.push_back(identity.to_le_bytes());
        }
    }
}
