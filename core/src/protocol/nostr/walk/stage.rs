//! Reading one hole by REQ from a relay that caps its replies and does not say so.

use std::sync::Arc;

use super::paging::{Paging, SMALLEST_PAGE, looks_like_a_cap};
use crate::protocol::nostr::wire::{Hint, Scope};
use crate::storage::stored::Hole;

/// The limit with which to ask for one crowded second.
pub(crate) const WIDE_LIMIT: usize = 5000;
/// Below this limit, rows that a relay hides may take up a whole page.
pub(crate) const PROVING_LIMIT: usize = 100;
/// Keeps a REQ for ids well within relays' message limits.
const IDS_PER_PAGE: usize = 250;

pub(crate) fn ids_within(bytes: usize) -> usize {
    (bytes / 70).clamp(1, IDS_PER_PAGE)
}

/// One page, as far as the walk cares.
pub(crate) struct Summary {
    pub limit: usize,
    /// Every EVENT, usable or not: each took a place under the cap.
    pub total: usize,
    pub valid: usize,
    /// The dates of the oldest and newest valid rows.
    pub span: Option<(u64, u64)>,
    pub hint: Hint,
    /// Live events slipped in, so its length says nothing about the cap.
    pub mixed: bool,
}

/// A page to read. Holes with the same `Ask` share it, whatever their floors.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Ask {
    pub scope: Arc<Scope>,
    pub bottom: Bottom,
    pub top: Option<u64>,
    pub after_id: Option<[u8; 32]>,
    pub limit: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bottom {
    /// The lowest floor among those who share the page.
    Floor,
    Top,
    None,
}

/// What the next page of a walk is for. A walk descends from the top of its hole. The stages from `Widen` to
/// `Split` follow a page that lay within one second, and find out whether that second holds more.
#[derive(Clone, Default)]
pub(crate) enum Stage {
    #[default]
    Descend,
    /// Our own limit cut it at so many rows: ask for more. Some relays answer a limit above their
    /// maximum with fewer rows than before, and are then asked for twice as many at a time.
    Widen {
        rows: usize,
        is_gradual: bool,
    },
    /// Ask for one row more, with no floor. If it comes, the page was not capped.
    Unbounded {
        total: usize,
        valid: usize,
        /// An older event existed before this page was asked for.
        has_older: bool,
        /// Rows that a relay hides count against the limit, so this doubles while they may be the cause.
        factor: usize,
    },
    /// It did not come. See whether anything older exists, which may have been published since.
    Below {
        total: usize,
        valid: usize,
    },
    /// Read the second in parts that each fit under the cap.
    Split {
        parts: Vec<Arc<Scope>>,
        cap: usize,
        lost: bool,
    },
    /// Find the missing ids by NIP-77.
    Reconcile,
    Fetch {
        ids: Vec<[u8; 32]>,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Continue,
    Done,
    /// The top second may hold more than can be read.
    Crowded,
    /// A full page held nothing valid, so there is no way down.
    Unreadable,
}

impl Stage {
    pub fn ask(&self, scope: &Arc<Scope>, hole: &Hole, limit: usize) -> Ask {
        let top = hole.top.or(scope.until());
        let (scope, bottom, top, limit) = match self {
            Self::Descend | Self::Reconcile => (scope.clone(), Bottom::Floor, top, limit),
            Self::Widen { rows, is_gradual } => (
                scope.clone(),
                Bottom::Top,
                top,
                if *is_gradual { WIDE_LIMIT.min(2 * rows) } else { WIDE_LIMIT },
            ),
            Self::Unbounded { total, has_older, factor, .. } => {
                (scope.clone(), Bottom::None, top, factor * total + if *has_older { limit } else { 1 })
            }
            Self::Below { .. } => (scope.clone(), Bottom::None, top.map(|top| top.saturating_sub(1)), limit),
            Self::Split { parts, .. } => {
                (parts.last().unwrap_or(scope).clone(), Bottom::Top, top, WIDE_LIMIT)
            }
            Self::Fetch { ids } => {
                let ids = &ids[..ids.len().min(limit)];
                (scope.only(ids), Bottom::None, None, ids.len())
            }
        };
        Ask { scope, bottom, top, after_id: hole.after_id, limit }
    }

    /// Fewer ids to fetch at once suit a relay that takes only small messages.
    pub fn rows_within(&self, bytes: usize) -> usize {
        if matches!(self, Self::Fetch { .. }) { ids_within(bytes) } else { usize::MAX }
    }

    /// Moves on from a page that was read as [`Stage::ask`] said.
    pub fn advance(
        &mut self,
        scope: &Arc<Scope>,
        hole: &mut Hole,
        page: &Summary,
        paging: &mut Paging,
    ) -> Verdict {
        let top = hole.top.or(scope.until()).unwrap_or(u64::MAX);
        let asked_top = if matches!(self, Self::Below { .. }) { top.saturating_sub(1) } else { top };
        // The extra second that an exclusive `until` needs took up this page. It is not sent again.
        let crowded_out = page.span.is_some_and(|(oldest, newest)| newest > asked_top && oldest >= asked_top);
        match self {
            Self::Descend if page.mixed => match page.span {
                Some((oldest, _)) if oldest < hole.floor => Verdict::Done,
                span => {
                    hole.top = span.map(|(oldest, _)| oldest.min(top)).or(hole.top);
                    Verdict::Continue
                }
            },
            _ if page.mixed => Verdict::Continue,
            Self::Below { .. } | Self::Split { .. } if crowded_out => Verdict::Continue,
            &mut Self::Below { total, valid } if page.total > 0 => {
                *self = Self::Unbounded { total, valid, has_older: true, factor: 1 };
                Verdict::Continue
            }
            &mut Self::Below { valid, .. } if paging.may_be_the_cap(valid) => self.split(scope, valid),
            Self::Below { .. } => Verdict::Done,
            Self::Split { parts, cap, lost } => {
                let full = page.hint == Hint::More || page.valid >= *cap && page.hint != Hint::Finish;
                if let Some(part) = parts.pop().filter(|_| full) {
                    match part.halves() {
                        Some(halves) => parts.extend(halves),
                        None => *lost = true,
                    }
                }
                match (parts.is_empty(), *lost) {
                    (false, _) => Verdict::Continue,
                    (true, true) => Verdict::Crowded,
                    (true, false) => self.pass_top_second(hole),
                }
            }
            // No cap is this small, so the earlier page had a row that was damaged or has been deleted since.
            &mut Self::Widen { rows, is_gradual: true }
                if page.total < rows && rows < SMALLEST_PAGE && page.hint != Hint::More =>
            {
                self.pass_top_second(hole)
            }
            &mut Self::Widen { rows, is_gradual } if page.total < rows && page.hint != Hint::Finish => {
                if is_gradual {
                    return self.split(scope, page.valid.max(1));
                }
                *self = Self::Widen { rows, is_gradual: true };
                Verdict::Continue
            }
            // In order of date, older rows would have come on top of the second's own.
            &mut Self::Unbounded { total, valid, .. }
                if scope.is_search()
                    && page.total <= total
                    && !page.is_one_second()
                    && !crowded_out
                    && looks_like_a_cap(page.total) =>
            {
                self.split(scope, valid)
            }
            Self::Unbounded { .. } if page.total > 0 && page.hint != Hint::Finish && !crowded_out => {
                self.descend(scope, hole, page, paging)
            }
            // A limit above the relay's maximum may have got so small a cap that the page looks short.
            _ if crowded_out && page.total >= SMALLEST_PAGE && page.hint != Hint::Finish => Verdict::Continue,
            _ if page.is_short(paging) => match page.span.filter(|_| page.hint != Hint::Finish) {
                // A relay may hide rows after it has counted them, so only a page with nothing older ends a walk.
                Some((oldest, _)) if matches!(self, Self::Descend) && (hole.floor..top).contains(&oldest) => {
                    (hole.top, hole.after_id) = (Some(oldest), None);
                    Verdict::Continue
                }
                // So many in one second may be all that a cap let through.
                Some(_) if matches!(self, Self::Descend) && page.total >= SMALLEST_PAGE => {
                    self.descend(scope, hole, page, paging)
                }
                _ => self.exhausted(hole),
            },
            _ if crowded_out => Verdict::Continue,
            _ => self.descend(scope, hole, page, paging),
        }
    }

    fn descend(
        &mut self,
        scope: &Arc<Scope>,
        hole: &mut Hole,
        page: &Summary,
        paging: &mut Paging,
    ) -> Verdict {
        let Some((oldest, newest)) = page.span else {
            let full = page.total >= page.limit || looks_like_a_cap(page.total) || page.hint == Hint::More;
            return if full { Verdict::Unreadable } else { self.exhausted(hole) };
        };
        if oldest < hole.floor {
            return Verdict::Done;
        }
        let same_second = hole.top.replace(oldest) == Some(oldest);
        hole.after_id = None;
        *self = match *self {
            _ if newest > oldest => Self::Descend,
            Self::Unbounded { total, valid, has_older, factor } if same_second && page.total <= total => {
                let is_cap = page.total == total && looks_like_a_cap(total);
                if has_older && !is_cap && page.limit < (8 * total).clamp(PROVING_LIMIT, WIDE_LIMIT) {
                    *self = Self::Unbounded { total, valid, has_older, factor: 2 * factor };
                    return Verdict::Continue;
                }
                if has_older {
                    paging.prove_cap(valid.min(page.valid));
                    return self.split(scope, valid.min(page.valid));
                }
                Self::Below { total, valid }
            }
            Self::Widen { .. } if page.total >= WIDE_LIMIT => return self.split(scope, page.valid),
            Self::Widen { is_gradual, .. } if page.total >= page.limit => {
                Self::Widen { rows: page.total, is_gradual }
            }
            _ if page.total >= page.limit => Self::Widen { rows: page.total, is_gradual: false },
            // The limit may have gone to rows that the relay then hid.
            Self::Descend if page.limit < PROVING_LIMIT && !paging.is_the_cap(page.valid) => {
                Self::Widen { rows: page.total, is_gradual: false }
            }
            _ if page.hint == Hint::More || paging.is_the_cap(page.valid) => {
                return self.split(scope, page.valid);
            }
            _ => Self::Unbounded { total: page.total, valid: page.valid, has_older: false, factor: 1 },
        };
        Verdict::Continue
    }

    fn exhausted(&mut self, hole: &mut Hole) -> Verdict {
        if matches!(self, Self::Widen { .. }) { self.pass_top_second(hole) } else { Verdict::Done }
    }

    fn split(&mut self, scope: &Scope, cap: usize) -> Verdict {
        let Some(halves) = scope.halves() else { return Verdict::Crowded };
        *self = Self::Split { parts: halves.to_vec(), cap, lost: false };
        Verdict::Continue
    }

    pub fn pass_top_second(&mut self, hole: &mut Hole) -> Verdict {
        *self = Self::Descend;
        match hole.top.filter(|top| *top > hole.floor) {
            Some(top) => (hole.top, hole.after_id) = (Some(top - 1), None),
            None => return Verdict::Done,
        }
        Verdict::Continue
    }
}

impl Summary {
    pub fn is_one_second(&self) -> bool {
        self.span.is_some_and(|(oldest, newest)| oldest == newest)
    }

    /// Whether the relay's cap left room. Live events can slip into a page and swell it past
    /// the cap, so only a page of at most half the largest is surely short.
    pub fn is_short(&self, paging: &Paging) -> bool {
        match self.hint {
            Hint::Finish => true,
            Hint::More => self.total == 0,
            // A limit above the relay's maximum may get a smaller cap than other pages did.
            Hint::None if self.limit >= WIDE_LIMIT && looks_like_a_cap(self.total) => false,
            Hint::None => self.total < self.limit && (self.total <= 1 || self.total * 2 <= paging.largest()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_page_that_shrinks_ends_its_second_unless_the_relay_says_that_it_has_more() {
        for (hint, verdict) in [(Hint::None, Verdict::Continue), (Hint::More, Verdict::Crowded)] {
            let mut stage = Stage::Widen { rows: 4, is_gradual: true };
            let mut hole = Hole { floor: 0, top: Some(50), after_id: None, initial: false };
            let page = Summary { limit: 8, total: 3, valid: 3, span: Some((50, 50)), hint, mixed: false };
            assert_eq!(
                stage.advance(&Scope::everything(), &mut hole, &page, &mut Paging::default()),
                verdict
            );
            assert_eq!(hole.top, Some(if hint == Hint::More { 50 } else { 49 }));
        }
    }
}
