//! Reading one hole as several walks, one for each part of a split filter.

use std::sync::Arc;

use super::stage::Stage;
use crate::protocol::nostr::wire::{Scope, relay_order};
use crate::storage::Stamp;
use crate::storage::stored::Hole;

/// Bounds what a relay can make a survey hold by dating everything in one second.
const MOST_TIES: usize = 20_000;

#[derive(Clone)]
pub(crate) struct Part {
    pub scope: Arc<Scope>,
    pub hole: Hole,
    /// Where its walk stood when another part took over.
    stage: Stage,
}

/// The unfinished parts. The last is the one being read, and has the most left. Empty for a filter
/// that is read whole.
#[derive(Clone, Default)]
pub(crate) struct Parts {
    parts: Vec<Part>,
    survey: Option<Survey>,
}

/// A limit counts across all parts, so their newest events are listed before any is delivered.
#[derive(Clone)]
pub(crate) struct Survey {
    limit: usize,
    /// In relay order: the newest `limit`, and the rest of the last one's second.
    stamps: Vec<Stamp>,
}

impl Survey {
    pub fn add(&mut self, stamp: Stamp) {
        if let Err(at) = self.stamps.binary_search_by(|other| relay_order(other, &stamp)) {
            self.stamps.insert(at, stamp);
        }
        let line = self.line().unwrap_or(0);
        let kept = self.stamps.partition_point(|stamp| stamp.at >= line);
        self.stamps.truncate(kept.min(self.limit.saturating_add(MOST_TIES)));
    }

    /// The date of the last event within the limit, once there are that many.
    pub fn line(&self) -> Option<u64> {
        self.stamps.get(self.limit - 1).map(|stamp| stamp.at)
    }

    pub fn beyond_limit(&self) -> impl Iterator<Item = [u8; 32]> {
        self.stamps.iter().skip(self.limit).map(|stamp| stamp.id)
    }
}

impl Parts {
    pub fn new(scopes: Vec<Arc<Scope>>, hole: &Hole, limit: Option<u32>) -> Self {
        let part = |scope| Part { scope, hole: hole.clone(), stage: Stage::Descend };
        let survey = limit
            .filter(|limit| *limit > 0)
            .map(|limit| Survey { limit: limit as usize, stamps: Vec::new() });
        Self { parts: scopes.into_iter().map(part).collect(), survey }
    }

    pub fn current(&self) -> Option<&Part> {
        self.parts.last()
    }

    pub fn current_mut(&mut self) -> Option<&mut Part> {
        self.parts.last_mut()
    }

    pub fn survey(&mut self) -> Option<&mut Survey> {
        self.survey.as_mut()
    }

    pub fn is_surveying(&self) -> bool {
        self.survey.is_some()
    }

    pub fn take_survey(&mut self) -> Option<Survey> {
        self.survey.take()
    }

    /// Takes the current part's stage, or nothing if it is done, and returns that of the next to read.
    pub fn rotate(&mut self, stage: Option<Stage>) -> Option<Stage> {
        let current = self.parts.pop().zip(stage).map(|(part, stage)| Part { stage, ..part });
        let height = |part: &Part| part.hole.top.unwrap_or(u64::MAX);
        if let Some(part) = current {
            let at = self.parts.partition_point(|other| height(other) <= height(&part));
            self.parts.insert(at, part);
        }
        if let Some(line) = self.survey.as_ref().and_then(Survey::line) {
            self.parts.retain(|part| height(part) >= line);
            self.parts.iter_mut().for_each(|part| part.hole.floor = part.hole.floor.max(line));
        }
        self.parts.last_mut().map(|part| std::mem::take(&mut part.stage))
    }
}
