use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::{decode, encode, seal, unseal};
use crate::error::{Error, ErrorCode, Result};
use crate::io::Record;
use crate::url;

const STATE: &str = "state";
const SEEN: &str = "seen/";

/// An event's identity, and its place in the protocol's own unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp {
    pub at: u64,
    pub id: [u8; 32],
}

impl Stamp {
    pub fn from_fingerprint(at: u64, fingerprint: u128) -> Self {
        let mut id = [0; 32];
        id[..16].copy_from_slice(&fingerprint.to_le_bytes());
        Self { at, id }
    }

    /// A stamp that stores a second fingerprint beside the identity. Zero stands for none.
    pub fn with_note(mut self, note: u128) -> Self {
        self.id[16..].copy_from_slice(&note.to_le_bytes());
        self
    }

    pub fn note(&self) -> u128 {
        u128::from_le_bytes(std::array::from_fn(|at| self.id[16 + at]))
    }

    pub fn fingerprint(&self) -> u128 {
        u128::from_le_bytes(std::array::from_fn(|at| self.id[at]))
    }
}

/// Where a protocol would resume. Only the protocol can read `bytes`.
#[derive(Debug, Default)]
pub(crate) struct Checkpoint {
    pub bytes: Vec<u8>,
    /// A resume from here may meet events from this place on again, so their stamps must stay.
    pub keep_from: u64,
    /// And those in these inclusive ranges.
    pub keep_also: Vec<(u64, u64)>,
}

impl Checkpoint {
    pub fn keeps(&self, oldest: u64, newest: u64) -> bool {
        newest >= self.keep_from
            || self.keep_also.iter().any(|&(floor, top)| newest >= floor && oldest <= top)
    }
}

/// What an earlier run left for a subscription.
#[derive(Default)]
pub(crate) struct Restored {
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

/// The stamps that one commit acknowledged. A commit's cost follows these, not the window's size.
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

/// One name's records, and the changes that wait for a commit.
pub(crate) struct Ledger {
    pub prefix: String,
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
    pub urgent: bool,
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

    pub fn numbered(folder: &str, number: u64) -> String {
        format!("{folder}{number:016x}")
    }

    pub fn number_of(key: &str) -> Result<u64> {
        u64::from_str_radix(key, 16)
            .map_err(|_| Error::because(ErrorCode::StoreCorrupt, "a stored key is damaged", key))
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
                let (clean, checkpoint): (bool, &[u8]) = decode(body)?;
                restored.unclean = !clean;
                restored.checkpoint = (!checkpoint.is_empty()).then(|| checkpoint.to_vec());
            } else if let Some(number) = key.strip_prefix(SEEN) {
                let stamps = decode_stamps(body)?;
                let number = Self::number_of(number)?;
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
        self.changes.insert([&self.prefix, key].concat(), Some(seal(body)));
    }

    pub fn delete(&mut self, key: &str) {
        self.changes.insert([&self.prefix, key].concat(), None);
    }

    pub fn acknowledge(&mut self, stamp: Stamp) {
        self.acknowledged.push(stamp);
    }

    pub fn set_checkpoint(&mut self, checkpoint: &Arc<Checkpoint>) {
        if !Arc::ptr_eq(&self.checkpoint, checkpoint) {
            self.state_changed |= self.checkpoint.bytes != checkpoint.bytes;
            self.checkpoint = checkpoint.clone();
        }
    }

    pub fn set_clean(&mut self, clean: bool) {
        self.clean = clean && !self.overflowed;
        (self.state_changed, self.urgent) = (true, true);
    }

    pub fn is_dirty(&self) -> bool {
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
            self.put(&Self::numbered(SEEN, self.next_segment), &encode_stamps(&stamps));
            self.segments.push_back(Segment::of(self.next_segment, &stamps));
            self.next_segment = self.next_segment.saturating_add(1);
        }
        self.drop_old_segments(most_ids);
        if std::mem::take(&mut self.state_changed) {
            let clean = self.clean && !self.overflowed;
            self.put(STATE, &encode(&(clean, &self.checkpoint.bytes[..])));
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
            self.delete(&Self::numbered(SEEN, number));
        }
    }
}

fn encode_stamps(stamps: &[Stamp]) -> Vec<u8> {
    let width = if stamps.iter().all(|stamp| stamp.id[16..] == [0; 16]) { 16 } else { 32 };
    let mut body = vec![width as u8];
    for stamp in stamps {
        body.extend(stamp.at.to_le_bytes());
        body.extend(&stamp.id[..width]);
    }
    body
}

fn decode_stamps(body: &[u8]) -> Result<Vec<Stamp>> {
    match body {
        [width @ (16 | 32), rows @ ..] if rows.len() % (8 + usize::from(*width)) == 0 => {
            let stamps = rows.chunks_exact(8 + usize::from(*width)).map(|row| Stamp {
                at: u64::from_le_bytes(std::array::from_fn(|at| row[at])),
                id: std::array::from_fn(|at| row.get(8 + at).copied().unwrap_or(0)),
            });
            Ok(stamps.collect())
        }
        _ => Err(Error::new(ErrorCode::StoreCorrupt, "a stored list of ids is damaged")),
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
        let number = |key: &String| Ledger::number_of(key.strip_prefix("p/n/seen/").unwrap()).unwrap();
        (deletes.iter().map(number).collect(), ledger)
    }

    #[test]
    fn ids_are_deleted_once_no_resume_can_meet_them() {
        let checkpoint = Checkpoint { keep_from: 59, keep_also: vec![(19, 20)], ..Checkpoint::default() };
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
