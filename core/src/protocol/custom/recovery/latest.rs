//! `refreshLatest`: which is newer, a value that was read or one that came live meanwhile.

use crate::api::Now;

#[derive(Default)]
pub(super) struct Latest {
    needs_refresh: bool,
    /// Whether a live value has come since the topic was subscribed, and its rank if it has one.
    live: Option<Option<u128>>,
    /// The rank of the value that was read, and until when older live values may still be on their way.
    shown: Option<(u128, u64)>,
}

impl Latest {
    pub fn new(needs_refresh: bool) -> Self {
        Self { needs_refresh, ..Self::default() }
    }

    pub fn needs_refresh(&self) -> bool {
        self.needs_refresh
    }

    pub fn skip_refresh(&mut self) {
        self.needs_refresh = false;
    }

    pub fn has_live(&self) -> bool {
        self.live.is_some()
    }

    pub fn note_live(&mut self, rank: Option<u128>) {
        self.live = Some(rank);
    }

    /// Whether a live value is older than the one that was read.
    pub fn is_overtaken(&self, now: Now, rank: Option<u128>) -> bool {
        rank.zip(self.shown).is_some_and(|(rank, (shown, until))| rank < shown && now.monotonic_ms < until)
    }

    /// Returns whether the value goes to the app. A live value wins unless cursors show that this one is newer.
    pub fn note_read(&mut self, rank: Option<u128>, doubted_until: u64) -> bool {
        let is_shown = std::mem::take(&mut self.needs_refresh)
            && self.live.is_none_or(|live| live.is_some() && rank > live);
        if is_shown {
            self.shown = rank.map(|rank| (rank, doubted_until));
        }
        is_shown
    }
}
