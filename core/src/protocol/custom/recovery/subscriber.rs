//! One subscription across its topics: which it has, its dedupe, its checkpoint and when it has caught up.

use super::held::Held;
use super::identity::Identity;
use super::memory::{ANY_CONTENT, Memory};
use super::saver::Saver;
use super::tally::{Share, Tally};
use crate::api::custom::SubscribeOptions;
use crate::api::{CatchUp, CaughtUp, Error, Keep, Named, Result, SubId};
use crate::collections::{Fingerprints, IdSet, fingerprint};
use crate::json::RawJson;
use crate::protocol::custom::description::Setup;
use crate::protocol::custom::parts::{ChannelId, Piece};
use crate::protocol::seam::Context;
use crate::storage::Restored;
use crate::storage::stored::custom::{Checkpoint, Cursor, Place};

/// A topic that a subscription is about to join.
pub(crate) struct Newcomer {
    pub topic: String,
    pub place: Place,
    pub catch_up: CatchUp,
    /// Its subscription's own values for placeholders.
    pub values: Named<RawJson>,
    /// Its start is a time by the device's clock.
    pub is_guessed: bool,
    /// A run that crashed may have had it live, and stored nothing.
    pub may_have_lost: bool,
}

pub(crate) struct Subscriber {
    id: SubId,
    catch_up: CatchUp,
    /// The topics of its channels.
    topics: Vec<String>,
    /// The topics that it takes from a connection with one cursor, unless it takes all.
    picked: Option<(Vec<String>, Fingerprints)>,
    values: Named<RawJson>,
    /// Where its first topics start.
    first_cursor: Option<Cursor>,
    is_started: bool,
    seen: Memory,
    held: Held,
    saver: Saver,
    tally: Tally,
    /// The channels to wake when the buffer has room again.
    awaiting_room: IdSet,
}

impl Subscriber {
    pub fn new(
        cx: &mut Context,
        setup: &Setup,
        id: SubId,
        topics: Vec<String>,
        options: SubscribeOptions,
    ) -> Result<Self> {
        let (rule, catch_up) = (&setup.wire.cursor, options.catch_up.unwrap_or(setup.wire.catch_up));
        setup.check_catch_up(catch_up)?;
        setup.check_values(cx, &options.values)?;
        if catch_up == CatchUp::Cursor {
            setup.check_resume_needs(&options.values)?;
        }
        if catch_up == CatchUp::Snapshot && options.keep == Some(Keep::Latest) {
            return Err(Error::invalid(
                "keep",
                "cannot be \"latest\" with snapshots, since each change builds on the last",
            ));
        }
        // Apps hold cursors as text, and a numeric one goes back to the server as a number.
        let first_cursor = options.cursor.map(|json| rule.read(json.view())).map(|cursor| {
            cursor.rank.map(Cursor::number).filter(|number| number.json == cursor.text()).unwrap_or(cursor)
        });
        if first_cursor.as_ref().is_some_and(|cursor| catch_up != CatchUp::Cursor || !rule.fits(cursor)) {
            return Err(Error::invalid(
                "cursor",
                "must be of the type of protocol.cursor, and needs catchUp: \"cursor\"",
            ));
        }
        if cx.sub(id).max_catch_up_ms().is_some() && rule.unit_us().is_none() {
            return Err(Error::invalid("maxCatchUp", "needs a cursor that is a numeric time"));
        }
        cx.sub(id).set_keep(options.keep);
        let (seen, held, saver, tally, awaiting_room) = Default::default();
        let mut sub = Self {
            id,
            catch_up,
            topics: Vec::new(),
            picked: None,
            values: options.values,
            first_cursor,
            is_started: false,
            seen,
            held,
            saver,
            tally,
            awaiting_room,
        };
        sub.set_topics(setup, topics);
        Ok(sub)
    }

    pub fn id(&self) -> SubId {
        self.id
    }

    pub(super) fn catch_up(&self) -> CatchUp {
        self.catch_up
    }

    pub fn is_started(&self) -> bool {
        self.is_started
    }

    pub fn remembered_ids(&self) -> usize {
        self.seen.len()
    }

    pub fn first_channel(&self) -> Option<ChannelId> {
        self.saver.topics().next().map(|(channel, _)| channel)
    }

    pub fn channels(&self) -> Vec<ChannelId> {
        self.saver.topics().map(|(channel, _)| channel).collect()
    }

    /// Returns the stored place of each topic.
    pub fn start(&mut self, restored: &Restored) -> Result<Vec<(String, Place)>> {
        let mut stored =
            restored.checkpoint.as_deref().map(Checkpoint::read).transpose()?.unwrap_or_default();
        restored
            .stamps
            .iter()
            .for_each(|stamp| self.seen.insert(stamp.fingerprint(), stamp.note() as u32, usize::MAX));
        stored
            .recent
            .iter()
            .for_each(|key| self.seen.insert(u128::from_le_bytes(*key), ANY_CONTENT, usize::MAX));
        if stored.count > self.seen.len() as u64 {
            self.seen.set_forgotten();
        }
        stored.count = restored.stamps.iter().fold(stored.count, |count, stamp| count.max(stamp.at));
        let places = std::mem::take(&mut stored.places);
        (self.saver, self.is_started) = (Saver::restore(stored), true);
        Ok(places)
    }

    /// A connection with one cursor is followed as the empty topic. Its topics are only kept subscribed.
    pub fn set_topics(&mut self, setup: &Setup, topics: Vec<String>) {
        if !setup.is_per_connection || topics == [""] {
            (self.topics, self.picked) = (topics, None);
            return;
        }
        let named = topics.iter().filter(|_| setup.wire.subscribes_by_name()).cloned();
        self.topics = std::iter::once(String::new()).chain(named).collect();
        let keys = topics.iter().map(|topic| (fingerprint(topic), 0)).collect();
        self.picked = Some((topics, keys));
    }

    pub(super) fn topic_count(&self) -> usize {
        self.topics.len()
    }

    pub(super) fn picked(&self) -> Option<&[String]> {
        self.picked.as_ref().map(|picked| &*picked.0)
    }

    pub(super) fn picks(&self, topic: &str) -> bool {
        self.picked.as_ref().is_none_or(|picked| picked.1.contains_key(&fingerprint(topic)))
    }

    /// The channels that it must leave and the topics that it must join, to have just its topics.
    pub fn plan_changes(
        &mut self,
        cx: &Context,
        setup: &Setup,
        stored: &[(String, Place)],
        after_crash: bool,
    ) -> (Vec<ChannelId>, Vec<Newcomer>) {
        let mut wanted: Fingerprints = self.topics.iter().map(|topic| (fingerprint(topic), 0)).collect();
        let dropped = self.saver.topics().filter(|(_, topic)| wanted.remove(&fingerprint(topic)).is_none());
        let dropped = dropped.map(|(channel, _)| channel).collect();
        let stored_at: Fingerprints =
            (0..).zip(stored).map(|(at, place)| (fingerprint(&place.0), at)).collect();

        let rule = &setup.wire.cursor;
        let first =
            self.first_cursor.take().or(rule.first().filter(|_| self.catch_up == CatchUp::Cursor).cloned());
        // A time is a cursor before any event has come, so the first connection is covered too.
        let now = rule
            .unit_us()
            .filter(|_| self.catch_up == CatchUp::Cursor)
            .map(|unit| cx.now().unix_micros() / unit);
        let may_have_lost = after_crash && first.is_none() && self.catch_up != CatchUp::RefreshLatest;
        let is_guessed = first.is_none() && now.is_some() && setup.can_resume;
        let is_exact = first.is_some() && rule.is_sequence() && first.as_ref() != setup.earliest();
        let cursor = first.or(now.map(|now| Cursor::number(now.into())));
        let fresh = Place {
            floor: cursor.as_ref().and_then(|cursor| cursor.rank),
            cursor,
            is_exact,
            ..Place::default()
        };
        let newcomer = |topic: &String| {
            let stored = stored_at.get(&fingerprint(topic)).map(|at| &stored[*at as usize].1);
            let may_have_lost =
                may_have_lost && !stored.is_some_and(|place| place.has_run || place.cursor.is_some());
            Newcomer {
                topic: topic.clone(),
                place: stored.unwrap_or(&fresh).clone(),
                catch_up: self.catch_up,
                values: self.values.clone(),
                is_guessed,
                may_have_lost,
            }
        };
        (
            dropped,
            self.topics
                .iter()
                .filter(|topic| wanted.contains_key(&fingerprint(topic)))
                .map(newcomer)
                .collect(),
        )
    }

    pub fn join(&mut self, cx: &mut Context, channel: ChannelId, newcomer: &Newcomer) {
        self.saver.add(channel, &newcomer.topic, &newcomer.place);
        self.set_share(cx, channel, Some(Share { is_behind: true, ..Share::default() }));
        self.set_behind(cx);
    }

    pub fn leave(&mut self, cx: &mut Context, channel: ChannelId) {
        self.saver.remove(channel);
        self.held.clear(channel);
        self.awaiting_room.remove(channel);
        self.limit_held(cx);
        self.set_share(cx, channel, None);
    }

    pub fn wake(&self, cx: &mut Context) {
        cx.wake(Piece::Subscriber(self.id).part());
    }

    pub fn set_share(&mut self, cx: &mut Context, channel: ChannelId, share: Option<Share>) {
        if self.tally.set(channel, share) {
            self.wake(cx);
        }
    }

    pub fn set_behind(&self, cx: &mut Context) {
        cx.sub(self.id).set_behind();
        self.wake(cx);
    }

    /// After a no, the channel is woken when there is room.
    pub fn wants_more(&mut self, cx: &mut Context, channel: ChannelId) -> bool {
        let has_room = cx.sub(self.id).wants_more();
        self.awaiting_room.set(channel, !has_room);
        has_room
    }

    pub fn handle_room(&mut self, cx: &mut Context) {
        while let Some(channel) = self.awaiting_room.pop_first() {
            cx.wake(Piece::Channel(channel).part());
        }
    }

    pub(super) fn seen(&self) -> &Memory {
        &self.seen
    }

    pub(super) fn held(&mut self) -> &mut Held {
        &mut self.held
    }

    /// Keeps what is held ahead of holes within the room that the buffer has left.
    pub(super) fn limit_held(&mut self, cx: &mut Context) {
        let mut sub = cx.sub(self.id);
        sub.set_held_bytes(self.held.shrink_to(sub.spare_bytes()));
    }

    /// Takes note of a new event, and returns how many there have been.
    pub(super) fn remember(&mut self, cx: &Context, setup: &Setup, identity: Option<Identity>) -> u64 {
        if let Some(identity) = identity {
            self.seen.insert(identity.key(), identity.content(), cx.settings().max_remembered_ids / 2);
            // A sequence's cursor alone tells a repeat, so its checkpoint needs no identities.
            if !setup.wire.cursor.is_sequence() {
                self.saver.note_identity(identity.key());
            }
        }
        self.saver.count_event()
    }

    /// The place goes into the next checkpoint.
    pub fn note_place(&mut self, channel: ChannelId, place: &Place) {
        self.saver.note_place(channel, place);
    }

    pub fn save(&mut self, cx: &mut Context) {
        self.saver.save(cx, self.id);
    }

    pub fn run(&mut self, cx: &mut Context) {
        let mut sub = cx.sub(self.id);
        sub.set_progress(self.tally.progress());
        if self.is_started && !sub.is_caught_up() && self.tally.is_caught_up() {
            let refused = self.saver.topics().filter(|(channel, _)| self.tally.is_refused(*channel));
            let topics: Vec<_> = refused.map(|(_, topic)| topic.to_owned()).collect();
            sub.set_may_repeat(sub.may_repeat() && !topics.is_empty());
            sub.push_caught_up(&CaughtUp { unreachable: Vec::new(), topics });
        }
        sub.set_finished(self.tally.has_ended());
    }
}
