//! Checks a run of events' ids and signatures, in steps that are short enough for any thread.

mod claim;
mod id;
mod sum;

use std::ops::Range;
use std::sync::Arc;

use k256::ProjectivePoint;
use k256::elliptic_curve::group::Group;
use k256::elliptic_curve::ops::LinearCombination;

use self::claim::{Claim, Keys, terms};
use self::sum::Sum;
use super::event::Event;
use crate::api::Check;

/// So few are summed in one step. A larger batch that fails is split into groups of this size.
const FEW: usize = 8;
/// They take about as long as reading one claim, which is the unit of work.
const ADDITIONS_IN_A_UNIT: usize = 48;

/// A run of events to verify.
#[derive(Debug)]
pub(crate) struct Verification {
    events: Vec<Arc<Event>>,
    keys: Keys,
    /// One for each event that has been read. It is `None` once the event is known to be wrong.
    claims: Vec<Option<Claim>>,
    /// The batches that are still to be checked. The sum is that of the last.
    batches: Vec<Range<usize>>,
    sum: Option<Box<Sum>>,
}

impl Verification {
    pub fn new(events: Vec<Arc<Event>>) -> Self {
        let (batches, (keys, claims, sum)) = (std::iter::once(0..events.len()).collect(), Default::default());
        Self { events, keys, claims, batches, sum }
    }

    /// Returns the units of work that it did, or `None` if there is no more.
    fn step(&mut self) -> Option<usize> {
        if let Some(event) = self.events.get(self.claims.len()) {
            self.claims.push(Claim::of(&mut self.keys, event));
            return Some(1);
        }
        if let Some(sum) = &mut self.sum {
            sum.run(ADDITIONS_IN_A_UNIT).into_iter().for_each(|holds| self.end_batch(holds));
            return Some(1);
        }
        let claims: Vec<_> = self.claims[self.batches.last()?.clone()].iter().flatten().collect();
        let (terms, count) = (terms(&self.keys, &claims), claims.len());
        if count > FEW {
            self.sum = Some(Sum::new(&terms).into());
            return Some(1 + count / 16);
        }
        self.end_batch(ProjectivePoint::lincomb_vartime(&terms[..]).is_identity().into());
        Some(2 + 2 * count)
    }

    fn end_batch(&mut self, holds: bool) {
        self.sum = None;
        match self.batches.pop().filter(|_| !holds) {
            None => {}
            Some(batch) if batch.len() == 1 => self.claims[batch.start] = None,
            Some(batch) => {
                let size = if batch.len() > FEW { FEW } else { 1 };
                self.batches
                    .extend(batch.clone().step_by(size).map(|start| start..batch.end.min(start + size)));
            }
        }
    }
}

impl Check for Verification {
    fn run(&mut self, mut units: usize) -> Option<Vec<bool>> {
        while units > 0 {
            let Some(done) = self.step() else { break };
            units = units.saturating_sub(done);
        }
        self.batches.is_empty().then(|| self.claims.iter().map(Option::is_some).collect())
    }
}

#[cfg(test)]
mod tests;
