//! A member's side: each subscription takes parcels, and knows the position that follows them.

use std::collections::BTreeMap;

use super::wire::{Part, Position, State, key_of};
use crate::api::{Error, Immediate, Item, ItemKind, RequestId, Response, Result, SubId};
use crate::collections::Table;
use crate::delivery::{Progress, Subscription};
use crate::runtime::{Io, Owner};
use crate::storage::stored::{RECEIVED, SETTLED, encode_stamps};
use crate::storage::{Checkpoint, Restored, Stamp, decode, encode};

/// Fewer stamps than this are not worth sifting.
const FEW_STAMPS: usize = 1024;

/// What a resume needs, beside the checkpoint of the newest item.
struct Mirror {
    stamps: Vec<Stamp>,
    /// The stamps are sifted when there are this many.
    sift_at: usize,
    /// Stamps that a resume may need were dropped for the dedupe limit.
    has_overflowed: bool,
    records: BTreeMap<String, Option<Vec<u8>>>,
    is_after_crash: bool,
    is_fresh: bool,
    made_at: Option<u64>,
    last_event: Option<u128>,
    last_id: String,
}

#[derive(Default)]
pub(crate) struct Member {
    mirrors: Table<Mirror>,
    /// The call that waits for a subscription to have room, and whether it wants the position.
    waiters: Table<(RequestId, bool)>,
}

impl Member {
    /// Call with what a subscription has restored, before its protocol starts on that.
    pub fn note_restored(&mut self, io: &Io, id: SubId, restored: &Restored) {
        let own = restored
            .records
            .iter()
            .filter(|(key, _)| !key.starts_with(RECEIVED) && !key.starts_with(SETTLED));
        let mut records = BTreeMap::new();
        own.for_each(|(key, body)| _ = records.insert(key.clone(), Some(body.clone())));
        let mirror = Mirror {
            stamps: restored.stamps.clone(),
            sift_at: FEW_STAMPS,
            has_overflowed: false,
            records,
            is_after_crash: restored.unclean,
            is_fresh: restored.checkpoint.is_none(),
            made_at: restored.checkpoint.is_none().then_some(io.now().wall_ms),
            last_event: None,
            last_id: String::new(),
        };
        self.mirrors.insert(id, mirror);
    }

    /// Call once its protocol has started, and so has fixed where "now" is. That is all the protocol does here.
    pub fn note_started(&mut self, id: SubId, sub: &mut Subscription) {
        let tapped = sub.become_mirror();
        if let Some(mirror) = self.mirrors.get_mut(id) {
            tapped.records.into_iter().for_each(|(key, body)| mirror.store(key, body));
        }
    }

    pub fn position(
        &mut self,
        io: &mut Io,
        request: RequestId,
        id: SubId,
        sub: &mut Subscription,
    ) -> Immediate {
        sub.set_behind(io);
        self.wait(io, id, (request, true))
    }

    pub fn deliver(
        &mut self,
        io: &mut Io,
        request: RequestId,
        (id, sub): (SubId, &mut Subscription),
        parcel: &[u8],
    ) -> Immediate {
        sub.check_is_running()?;
        let mirror = self.mirrors.get_mut(id).ok_or_else(Error::closed)?;
        mirror.made_at = None;
        decode::<Vec<Part>>(parcel)?.into_iter().try_for_each(|part| mirror.take(io, sub, part))?;
        mirror.sift(sub.checkpoints().1, io.settings().max_remembered_ids);
        self.wait(io, id, (request, false))
    }

    fn wait(&mut self, io: &mut Io, id: SubId, waiter: (RequestId, bool)) -> Immediate {
        self.waiters.remove(id).inspect(|earlier| io.answer(earlier.0, Err(Error::cancelled())));
        self.waiters.insert(id, waiter);
        io.wake(Owner::Tally(id));
        Ok(None)
    }

    /// Answers the call that waits, once the subscription has room or has ended.
    pub fn run(&mut self, io: &mut Io, id: SubId, sub: Option<&mut Subscription>) {
        let Some(sub) = sub.filter(|sub| !sub.is_ending()) else {
            self.mirrors.remove(id);
            self.waiters.remove(id).inspect(|waiter| io.answer(waiter.0, Err(Error::closed())));
            return;
        };
        let Some(mirror) = self.mirrors.get(id).filter(|_| self.waiters.contains(id)) else { return };
        let has_room = sub.wants_more(io);
        if sub.progress().throttled == has_room {
            sub.set_progress(io, Progress { throttled: !has_room, ..sub.progress() });
        }
        if let Some((request, wants_position)) = has_room.then(|| self.waiters.remove(id)).flatten() {
            io.answer(request, Ok(if wants_position { mirror.position(sub) } else { Response::Done }));
        }
    }
}

impl Mirror {
    fn store(&mut self, key: String, body: Option<Vec<u8>>) {
        match body {
            Some(_) => self.records.insert(key, body),
            None => self.records.remove(&key),
        };
    }

    fn take(&mut self, io: &mut Io, sub: &mut Subscription, part: Part) -> Result<()> {
        match part {
            Part::Item { item, stamp, slot } => {
                let (item, stamp) = (item.to_item()?, stamp.map(|(at, id)| Stamp { at, id }));
                self.note_item(&item, stamp);
                sub.push_passed(io, item, stamp, slot);
            }
            Part::Checkpoint { bytes, is_step, keep_from, keep_also } => {
                sub.advance(io, Checkpoint::new(bytes.to_vec(), keep_from).keeping_also(keep_also), is_step)
            }
            Part::Record { key, body } => {
                self.store(key.to_owned(), body.map(<[u8]>::to_vec));
                sub.store(io, key, body);
            }
            Part::CommitFirst => sub.commit_before_next_item(io),
            Part::Counts([duplicates, pages_read, pages_shared, lag_ms]) => {
                let stats = sub.counters();
                stats.duplicates += duplicates;
                stats.pages_read += pages_read;
                stats.pages_shared += pages_shared;
                stats.lag_ms = lag_ms;
            }
            Part::State(state) => self.take_state(io, sub, &state),
        }
        Ok(())
    }

    fn note_item(&mut self, item: &Item, stamp: Option<Stamp>) {
        self.stamps.extend(stamp);
        if item.kind == ItemKind::Event {
            let has_own_id = !item.id.is_empty() && item.id != self.last_id;
            self.last_id.clone_from(&item.id);
            (self.is_fresh, self.last_event) = (false, key_of(item).filter(|_| has_own_id));
        }
    }

    fn take_state(&mut self, io: &mut Io, sub: &mut Subscription, state: &State) {
        if state.is_behind {
            sub.set_behind(io);
        } else {
            self.is_after_crash = false;
        }
        sub.set_may_repeat(state.may_repeat);
        sub.set_finished(io, state.is_finished);
        sub.set_progress(
            io,
            Progress { waiting: state.is_waiting, holes: state.holes as usize, ..sub.progress() },
        );
        state.failure().into_iter().for_each(|error| sub.outlet_mut().fail(io, error));
    }

    /// Drops the stamps that no resume can meet, and past twice the limit the oldest.
    fn sift(&mut self, tip: &Checkpoint, most_ids: usize) {
        if self.stamps.len() < self.sift_at {
            return;
        }
        self.stamps.retain(|stamp| tip.keeps(stamp.at, stamp.at));
        let excess = self.stamps.len().saturating_sub(2 * most_ids);
        self.stamps.drain(..excess);
        self.has_overflowed |= excess > 0;
        self.sift_at = self.stamps.len() + (self.stamps.len() / 2).max(FEW_STAMPS);
    }

    fn position(&self, sub: &Subscription) -> Response {
        let records = self.records.iter().filter_map(|(key, body)| Some((key.as_str(), body.as_deref()?)));
        Response::Bytes(encode(&Position {
            checkpoint: &sub.checkpoints().1.whole(),
            stamps: &encode_stamps(&self.stamps),
            records: records.collect(),
            is_after_crash: self.is_after_crash,
            may_repeat: sub.may_repeat() || self.has_overflowed,
            is_fresh: self.is_fresh,
            made_at: self.made_at,
            last_event: self.last_event,
        }))
    }
}
