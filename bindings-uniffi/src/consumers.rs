//! Lets a face go through a row of events without a call for each.
//!
//! When the engine starts an item for a consumer that takes one at a time, it would go on to start the
//! events that are held behind it. The face is allowed to start those itself. Before anything but frames
//! reaches the engine, the allowance is taken back and the engine is stepped as far as the face has
//! really come. So the engine closes and commits on the true state, and never runs ahead of the app.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use restitch_core::{Engine, ItemKind, Now, Outcome, Step, SubId, Taken, Token};

use crate::foreign::NativeConsumer;

/// How long a face may be ahead of the engine. A frame can start a rewind, which drops what the face
/// holds, but only after a delay that is much longer.
pub(crate) const RECALL_AFTER: Duration = Duration::from_millis(8);

/// How a consumer's items are started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    Loop,
    /// Going on to the next item acknowledges the one before.
    OneHandler,
    /// The engine chooses each item anew.
    ManyHandlers,
}

struct Consumer {
    face: Arc<dyn NativeConsumer>,
    pace: Pace,
    /// The events that the face holds and has not started, in order.
    events: VecDeque<Token>,
    /// The started item from which the face may go on.
    allowed_after: Option<Token>,
    has_acks: bool,
    must_yield: bool,
}

#[derive(Default)]
pub(crate) struct Consumers {
    by_sub: HashMap<SubId, Consumer>,
    /// Those whose face may know more than the engine, and since when.
    ahead: Vec<(SubId, Instant)>,
    has_alarm: bool,
}

impl Consumers {
    pub fn attach(&mut self, sub: SubId, face: Arc<dyn NativeConsumer>, pace: Pace) {
        let events = VecDeque::new();
        let consumer =
            Consumer { face, pace, events, allowed_after: None, has_acks: false, must_yield: false };
        self.by_sub.insert(sub, consumer);
    }

    /// Returns the face, so that it can be dropped with no lock held.
    pub fn detach(&mut self, sub: SubId) -> Option<Arc<dyn NativeConsumer>> {
        self.by_sub.remove(&sub).map(|consumer| consumer.face)
    }

    /// Returns the face that is to hold the items.
    pub fn note_taken(&mut self, sub: SubId, taken: &Taken) -> Option<Arc<dyn NativeConsumer>> {
        let Consumer { face, pace, events, .. } = self.by_sub.get_mut(&sub)?;
        if taken.forgets {
            events.clear();
        }
        for offer in &taken.offers {
            // A retry comes out of order.
            let is_new = events.back().is_none_or(|last| *last < offer.token);
            if is_new && offer.item.kind == ItemKind::Event && *pace != Pace::ManyHandlers {
                events.push_back(offer.token);
            }
        }
        Some(face.clone())
    }

    /// The engine has started this item.
    pub fn allow_after(&mut self, sub: SubId, started: Token) {
        let Some(consumer) = self.by_sub.get_mut(&sub) else { return };
        while consumer.events.pop_front_if(|token| *token <= started).is_some() {}
        let count =
            consumer.events.iter().zip(started + 1..).take_while(|(held, next)| *held == next).count();
        if count > 0 && consumer.face.allow(count as u32).is_ok() {
            consumer.allowed_after = Some(started);
            self.note_ahead(sub);
        }
    }

    pub fn expect_acks(&mut self, sub: SubId) {
        if let Some(consumer) = self.by_sub.get_mut(&sub) {
            consumer.has_acks = true;
            self.note_ahead(sub);
        }
    }

    /// Before one subscription closes, or all. Another thread may have queued one and not said so yet.
    pub fn expect_acks_of(&mut self, only: Option<SubId>) {
        let subs = only.map_or_else(|| self.by_sub.keys().copied().collect(), |sub| vec![sub]);
        subs.into_iter().for_each(|sub| self.expect_acks(sub));
    }

    fn note_ahead(&mut self, sub: SubId) {
        if self.ahead.iter().all(|(other, _)| *other != sub) {
            self.ahead.push((sub, Instant::now()));
        }
    }

    /// Whether an alarm must be set now, so that a slow app's progress is heard of too.
    pub fn claim_alarm(&mut self) -> bool {
        !self.ahead.is_empty() && !std::mem::replace(&mut self.has_alarm, true)
    }

    pub fn note_alarm_rang(&mut self) {
        self.has_alarm = false;
    }

    /// Whether the engine asked for a yield while it was catching up with the face.
    pub fn take_yield(&mut self, sub: SubId) -> bool {
        self.by_sub.get_mut(&sub).is_some_and(|consumer| std::mem::take(&mut consumer.must_yield))
    }

    /// Tells the engine what the faces have done that a change concerns, and those that are overdue.
    pub fn catch_up(&mut self, engine: &mut Engine, now: Now, is_concerned: impl Fn(SubId) -> bool) {
        let is_due =
            |(sub, since): &mut (SubId, Instant)| is_concerned(*sub) || since.elapsed() >= RECALL_AFTER;
        for (sub, _) in self.ahead.extract_if(.., is_due) {
            if let Some(consumer) = self.by_sub.get_mut(&sub) {
                consumer.catch_up(engine, now, sub);
            }
        }
    }
}

impl Consumer {
    fn catch_up(&mut self, engine: &mut Engine, now: Now, sub: SubId) {
        // The acknowledgements are taken first, so that each is of an item that the recall counts.
        let acks = std::mem::take(&mut self.has_acks).then(|| self.face.take_acks().ok()).flatten();
        if let Some(first) = self.allowed_after.take() {
            let started = self.face.recall().unwrap_or(0);
            for token in (first..).take(started as usize) {
                if self.pace == Pace::OneHandler {
                    engine.settle(now, sub, token, &Outcome::Ack);
                }
                self.start(engine, now, sub, token + 1);
            }
        }
        for token in acks.into_iter().flatten() {
            engine.settle(now, sub, token as Token, &Outcome::Ack);
        }
    }

    fn start(&mut self, engine: &mut Engine, now: Now, sub: SubId, token: Token) {
        loop {
            match engine.step(now, sub) {
                Step::Yield => self.must_yield = true,
                Step::Wait => return engine.start_held(sub, token),
                _ => return,
            }
        }
    }
}
