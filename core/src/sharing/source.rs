//! What one of a hub's subscriptions has passed on lately, and where two such have met.

use std::collections::VecDeque;
use std::sync::Arc;

use super::wire::{Position, State, key_of};
use crate::api::{ItemKind, Stats};
use crate::collections::{Fingerprints, fingerprint};
use crate::delivery::{Passed, Subscription, Tap};
use crate::runtime::{Capacity, Io};
use crate::storage::Checkpoint;

/// How many steps that every reader has had are kept, so that another source can be seen to meet this one.
const REMEMBERED_STEPS: usize = 512;
const PARCEL_ITEMS: usize = 256;
const PARCEL_BYTES: usize = 1 << 20;

pub(super) enum Step {
    /// With its key, if it is an event of a source that may be joined.
    Item(Passed, Option<u128>),
    Checkpoint(Arc<Checkpoint>),
    Records(Tap),
    /// The key of the event that its first reader had last, from an earlier source.
    Start(u128),
}

/// A place in a source's steps. It stays the same as old steps go.
pub(super) type Place = u64;

#[derive(Default)]
pub(super) struct Source {
    steps: VecDeque<Step>,
    first: Place,
    items: usize,
    bytes: usize,
    checkpoint: Option<Arc<Checkpoint>>,
    /// It holds after the last step, unless items still wait in the buffer.
    state: Option<State>,
    stats: Stats,
    /// The place after its newest event, and that event's key.
    newest: Option<(Place, u128)>,
    /// A subscription like it may start with stored events, however long those take to come.
    has_past: bool,
    /// The place after its latest `caughtUp`.
    live_from: Option<Place>,
}

/// The most that one parcel holds. A member asks only while half of its buffer is free.
pub(super) fn parcel_limit(io: &Io) -> Capacity {
    let Capacity { items, bytes } = io.settings().capacity;
    Capacity { items: PARCEL_ITEMS.min(items / 2), bytes: PARCEL_BYTES.min(bytes / 2) }
}

impl Source {
    pub fn new(position: &Position) -> Self {
        let mut source = Self { has_past: !position.is_fresh, ..Self::default() };
        position.last_event.inspect(|key| source.add_event(Step::Start(*key), *key));
        source
    }

    pub fn first(&self) -> Place {
        self.first
    }

    pub fn end(&self) -> Place {
        self.first + self.steps.len() as Place
    }

    pub fn steps_from(&self, place: Place) -> impl DoubleEndedIterator<Item = (Place, &Step)> {
        let skipped = place.saturating_sub(self.first) as usize;
        (self.steps.iter().enumerate().skip(skipped)).map(|(at, step)| (self.first + at as Place, step))
    }

    pub fn state(&self) -> Option<&State> {
        self.state.as_ref()
    }

    pub fn stats(&self) -> Stats {
        self.stats
    }

    /// Its filter is about to change, so its past says nothing of another's.
    pub fn forget_events(&mut self) {
        (self.newest, self.has_past, self.state) = (None, true, None);
        for step in &mut self.steps {
            match step {
                Step::Item(_, key) => *key = None,
                Step::Start(_) => *step = Step::Records(Tap::default()),
                _ => {}
            }
        }
    }

    fn add_event(&mut self, step: Step, key: u128) {
        self.steps.push_back(step);
        self.newest = Some((self.end(), key));
    }

    fn add_checkpoint(&mut self, checkpoint: &Arc<Checkpoint>) {
        let is_known = self.checkpoint.as_ref().is_some_and(|known| Arc::ptr_eq(known, checkpoint));
        // Until the protocol has said where it is, the member's own position stands.
        if !is_known && !checkpoint.parts().0.is_empty() {
            self.checkpoint = Some(checkpoint.clone());
            self.steps.push_back(Step::Checkpoint(checkpoint.clone()));
        }
    }

    /// Takes a parcel's worth from the subscription's buffer.
    pub fn fill(&mut self, io: &mut Io, sub: &mut Subscription, may_be_joined: bool) {
        let tapped = sub.take_tapped();
        self.add_checkpoint(sub.checkpoints().0);
        if tapped.commits_first || !tapped.records.is_empty() {
            self.steps.push_back(Step::Records(tapped));
        }
        let (limit, before) = (parcel_limit(io), (self.items, self.bytes));
        while self.items - before.0 < limit.items
            && self.bytes - before.1 < limit.bytes
            && let Some(passed) = sub.pass(io)
        {
            (self.items, self.bytes) = (self.items + 1, self.bytes + passed.item.size());
            if passed.item.kind == ItemKind::CaughtUp {
                self.live_from = Some(self.end());
            }
            self.has_past |= self.live_from.is_none();
            match may_be_joined.then(|| key_of(&passed.item)).flatten() {
                Some(key) => self.add_event(Step::Item(passed, Some(key)), key),
                None => self.steps.push_back(Step::Item(passed, None)),
            }
            self.add_checkpoint(sub.checkpoints().0);
        }
        self.stats = sub.stats();
        self.state = (self.stats.buffered == 0).then(|| state_of(io, sub));
    }

    /// Lets go of what no reader needs, and of what a reader a whole buffer behind still would.
    pub fn trim(&mut self, needed_from: Place, capacity: Capacity, may_be_joined: bool) {
        let spare = if may_be_joined { REMEMBERED_STEPS } else { 0 };
        // An item may come with a checkpoint and records, and those may also come alone.
        while self.first < needed_from && self.steps.len() > spare
            || self.items > capacity.items
            || self.bytes > capacity.bytes && self.items > 1
            || self.steps.len() > 4 * capacity.items + REMEMBERED_STEPS
        {
            if let Some(Step::Item(passed, _)) = self.steps.pop_front() {
                (self.items, self.bytes) = (self.items - 1, self.bytes - passed.item.size());
            }
            self.first += 1;
        }
    }

    /// Its latest events, newest first: the place after each, its key, and its topic if that is known.
    fn events(&self) -> impl Iterator<Item = (Place, u128, Option<&str>)> {
        self.steps_from(0).rev().take(REMEMBERED_STEPS).filter_map(|(place, step)| match step {
            Step::Item(passed, key) => Some((place + 1, (*key)?, Some(passed.item.topic.as_str()))),
            Step::Start(key) => Some((place + 1, *key, None)),
            _ => None,
        })
    }

    /// The keys of the events that it may have had before a source that it meets, whose other topics lag.
    pub fn recent_ids(&self) -> Fingerprints {
        let has_topics = self.state().is_some_and(|state| !state.is_one_stream);
        let steps = self.steps_from(0).rev().take(if has_topics { REMEMBERED_STEPS } else { 0 });
        let key = |(_, step): (Place, &Step)| match step {
            Step::Item(passed, key) if !passed.item.id.is_empty() => Some(((*key)?, 0)),
            _ => None,
        };
        steps.filter_map(key).collect()
    }

    /// The place in another source from which that has just what this one's readers still need.
    ///
    /// `together_from` is the other's place when the younger of the two began. Catching up is no proof that
    /// a server has sent everything, so it takes an event that both have had, or no sign of a past in either.
    pub fn meeting_place(&self, other: &Self, together_from: Place) -> Option<Place> {
        let (own_state, other_state) = (self.state()?, other.state()?);
        if !own_state.is_comparable()
            || !other_state.is_comparable()
            || other_state.is_behind && !own_state.is_behind
        {
            return None;
        }
        let Some((own_place, newest)) = self.newest else {
            let is_quiet =
                !own_state.is_behind && other.newest.is_none_or(|(place, _)| place <= together_from);
            return (is_quiet && !self.has_past && !other.has_past).then(|| other.end());
        };
        // Events without ids may look alike.
        let only_place = |source: &Self| {
            let mut places = source.events().filter(|event| event.1 == newest).map(|event| event.0);
            places.next().filter(|_| places.next().is_none())
        };
        let place = only_place(other).filter(|_| only_place(self).is_some())?;
        if own_state.is_one_stream {
            return Some(place);
        }
        // Topics are replayed in any order, so only a live event says anything of the others.
        if own_place <= self.live_from? || place <= other.live_from? {
            return None;
        }
        // Even then they may overtake each other, so each must have met by itself.
        let own: Fingerprints = self.events().map(|event| (event.1, 0)).collect();
        let mut met = Fingerprints::default();
        let from = together_from.max(other.live_from?);
        let mut before = other.events().filter(|event| (from + 1..=place).contains(&event.0));
        before
            .all(|(_, key, topic)| {
                let Some(topic) = topic.map(fingerprint) else { return true };
                own.contains_key(&key).then(|| met.insert(topic, 0));
                met.contains_key(&topic)
            })
            .then_some(place)
            .filter(|_| !other.events().any(|event| event.0 > place && own.contains_key(&event.1)))
    }
}

fn state_of(io: &mut Io, sub: &Subscription) -> State {
    let mut failure = sub.outlet().failure().cloned();
    failure.iter_mut().for_each(|error| io.secrets().hide_in_error(error));
    let mut state = State::failing(failure.as_ref());
    (state.is_behind, state.may_repeat) = (sub.is_behind(), sub.may_repeat());
    (state.is_finished, state.is_waiting) = (sub.outlet().is_finished(), sub.progress().waiting);
    (state.holes, state.is_one_stream) = (sub.progress().holes as u64, sub.progress().is_one_stream);
    state
}
