//! One name's records, and the changes to them that wait for a commit.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::checkpoint::Checkpoint;
use super::envelope::{decode, encode, seal, unseal};
use super::stamp::Stamp;
use super::stored::{SEEN, STATE, State, decode_stamps, encode_stamps, number_of, numbered};
use crate::api::{Record, Result};
use crate::runtime::url;

/// What an earlier run left for a subscription.
#[derive(Default)]
pub struct Restored {
    /// Where to resume, if anywhere.
    pub checkpoint: Option<Vec<u8>>,
    /// The acknowledged events that a resume may meet again.
    pub stamps: Vec<Stamp>,
    /// The app may have seen events that `stamps` does not list.
    pub unclean: bool,
    /// Every other record, unsealed, in key order and without the ledger's prefix.
    pub records: Vec<Record>,
}

impl Restored {
    /// The records under a folder, by the rest of their key.
    pub fn under<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        (self.records.iter()).filter_map(move |(key, body)| Some((key.strip_prefix(folder)?, &body[..])))
    }
}

/// The stamps that one commit acknowledged. Storing them apart keeps a commit small, however many are kept.
struct Segment {
    number: u64,
    oldest: u64,
    newest: u64,
    count: usize,
}

impl Segment {
    fn of(number: u64, stamps: &[Stamp]) -> Self {
        let places = || stamps.iter().map(|stamp| stamp.at);
        let (oldest, newest) = (places().min().unwrap_or(0), places().max().unwrap_or(0));
        Self { number, oldest, newest, count: stamps.len() }
    }
}

/// How soon a ledger needs a commit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    Nothing,
    /// After the commit interval.
    Soon,
    /// Something waits for it.
    Now,
}

pub(crate) struct Ledger {
    prefix: String,
    changes: BTreeMap<String, Option<Vec<u8>>>,
    acknowledged: Vec<Stamp>,
    segments: VecDeque<Segment>,
    next_segment: u64,
    checkpoint: Arc<Checkpoint>,
    state_changed: bool,
    /// Whether a restart may trust the stamps to list all that the app saw.
    clean: bool,
    /// Stamps that a resume needs were dropped for the dedupe limit.
    overflowed: bool,
    /// Something waits for the next commit, so it should not wait for the interval.
    urgent: bool,
    commits_started: u64,
    commits_done: u64,
}

impl Ledger {
    pub fn new(protocol: &str, name: Option<&str>) -> Self {
        // Encoding leaves no slash or `@` in a name, so no prefix contains another.
        let folder = name.map_or(String::from("@writes"), url::encode);
        Self {
            prefix: [protocol, "/", &folder, "/"].concat(),
            changes: BTreeMap::new(),
            acknowledged: Vec::new(),
            segments: VecDeque::new(),
            next_segment: 0,
            checkpoint: Arc::default(),
            state_changed: false,
            clean: false,
            overflowed: false,
            urgent: false,
            commits_started: 0,
            commits_done: 0,
        }
    }

    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    pub fn restore(&mut self, records: Vec<Record>) -> Result<Restored> {
        let mut sorted = BTreeMap::new();
        for (key, value) in records {
            sorted.insert(key, Some(value));
        }
        let mut restored = Restored::default();
        for (key, value) in &sorted {
            let Some(key) = key.strip_prefix(&self.prefix) else { continue };
            let body = unseal(value.as_deref().unwrap_or_default())?;
            if key == STATE {
                let State { clean, checkpoint } = decode(body)?;
                restored.unclean = !clean;
                restored.checkpoint = (!checkpoint.is_empty()).then(|| checkpoint.to_vec());
            } else if let Some(number) = key.strip_prefix(SEEN) {
                let stamps = decode_stamps(body)?;
                let number = number_of(number)?;
                self.segments.push_back(Segment::of(number, &stamps));
                self.next_segment = number.saturating_add(1);
                restored.stamps.extend(stamps);
            } else {
                restored.records.push((key.to_owned(), body.to_vec()));
            }
        }
        Ok(restored)
    }

    pub fn erase(&mut self, records: Vec<Record>) {
        for (key, _) in records {
            if key.starts_with(&self.prefix) {
                self.changes.insert(key, None);
            }
        }
        self.urgent = true;
    }

    pub fn put(&mut self, key: &str, body: &[u8]) {
        self.set(key, Some(body));
    }

    pub fn delete(&mut self, key: &str) {
        self.set(key, None);
    }

    /// Puts a record, or with `None` deletes it.
    pub fn set(&mut self, key: &str, body: Option<&[u8]>) {
        self.changes.insert([&self.prefix, key].concat(), body.map(seal));
    }

    pub fn acknowledge(&mut self, stamp: Stamp) {
        self.acknowledged.push(stamp);
    }

    pub fn set_checkpoint(&mut self, checkpoint: &Arc<Checkpoint>) {
        if !Arc::ptr_eq(&self.checkpoint, checkpoint) {
            self.state_changed |= self.checkpoint.may_differ_from(checkpoint);
            self.checkpoint = checkpoint.clone();
        }
    }

    pub fn set_clean(&mut self, clean: bool) {
        self.clean = clean && !self.overflowed;
        (self.state_changed, self.urgent) = (true, true);
    }

    pub fn need(&self) -> Need {
        match (self.is_dirty(), self.urgent) {
            (false, _) => Need::Nothing,
            (true, false) => Need::Soon,
            (true, true) => Need::Now,
        }
    }

    fn is_dirty(&self) -> bool {
        self.state_changed || !self.changes.is_empty() || !self.acknowledged.is_empty()
    }

    pub fn is_settled(&self) -> bool {
        !self.is_dirty() && self.commits_done == self.commits_started
    }

    pub fn has_committed(&self) -> bool {
        self.commits_done > 0
    }

    /// Asks for a commit at once, and names it for [`Ledger::is_durable`].
    pub fn hurry(&mut self) -> u64 {
        self.urgent = true;
        self.commits_started + u64::from(self.is_dirty())
    }

    pub fn is_durable(&self, commit: u64) -> bool {
        self.commits_done >= commit
    }

    pub fn start_commit(&mut self, most_ids: usize, puts: &mut Vec<Record>, deletes: &mut Vec<String>) {
        if !self.acknowledged.is_empty() {
            let stamps = std::mem::take(&mut self.acknowledged);
            self.put(&numbered(SEEN, self.next_segment), &encode_stamps(&stamps));
            self.segments.push_back(Segment::of(self.next_segment, &stamps));
            self.next_segment = self.next_segment.saturating_add(1);
        }
        self.drop_old_segments(most_ids);
        if std::mem::take(&mut self.state_changed) {
            let clean = self.clean && !self.overflowed;
            self.put(STATE, &encode(&State { clean, checkpoint: &self.checkpoint.whole() }));
        }
        for (key, value) in std::mem::take(&mut self.changes) {
            match value {
                Some(value) => puts.push((key, value)),
                None => deletes.push(key),
            }
        }
        self.urgent = false;
        self.commits_started += 1;
    }

    pub fn finish_commit(&mut self) {
        self.commits_done = self.commits_started;
    }

    fn drop_old_segments(&mut self, most_ids: usize) {
        let mut dropped = Vec::new();
        let mut total = 0;
        self.segments.retain(|segment| {
            let kept = self.checkpoint.keeps(segment.oldest, segment.newest);
            if kept {
                total += segment.count;
            } else {
                dropped.push(segment.number);
            }
            kept
        });
        while total > most_ids.saturating_mul(2)
            && let Some(segment) = self.segments.pop_front()
        {
            total -= segment.count;
            dropped.push(segment.number);
            self.overflowed = true;
        }
        for number in dropped {
            self.delete(&numbered(SEEN, number));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Commits ten stamps for each decade, and returns the decades that the last commit deletes.
    fn deleted(decades: u64, checkpoint: Checkpoint, most_ids: usize) -> (Vec<u64>, Ledger) {
        let (mut ledger, mut deletes) = (Ledger::new("p", Some("n")), Vec::new());
        for decade in 0..decades {
            (0..10).for_each(|at| ledger.acknowledge(Stamp::from_fingerprint(decade * 10 + at, 0)));
            ledger.start_commit(usize::MAX, &mut Vec::new(), &mut deletes);
        }
        ledger.set_checkpoint(&Arc::new(checkpoint));
        ledger.start_commit(most_ids, &mut Vec::new(), &mut deletes);
        let number = |key: &String| number_of(key.strip_prefix("p/n/seen/").unwrap()).unwrap();
        (deletes.iter().map(number).collect(), ledger)
    }

    #[test]
    fn ids_are_deleted_once_no_resume_can_meet_them() {
        let checkpoint = Checkpoint::new(Vec::new(), 59).keeping_also(vec![(19, 20)]);
        let (decades, ledger) = deleted(7, checkpoint, 100);
        assert_eq!((decades, ledger.overflowed), (vec![0, 3, 4], false));
    }

    #[test]
    fn past_twice_the_limit_the_oldest_ids_go_and_a_restart_is_not_clean() {
        assert!(deleted(4, Checkpoint::default(), 20).0.is_empty());
        let (decades, mut ledger) = deleted(6, Checkpoint::default(), 20);
        ledger.set_clean(true);
        assert_eq!((decades, ledger.clean), (vec![0, 1], false));
    }
}
