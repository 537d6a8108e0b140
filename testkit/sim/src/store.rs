//! A store that outlives the client's process.

use std::collections::{BTreeMap, BTreeSet};

use restitch_core::{Call, CallId, ErrorCode, HostError, Reply};

/// Where in a commit the process dies. Commits count from 1, across restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CrashPoint {
    /// Nothing of this commit is written.
    Before(usize),
    /// This commit is written, and the engine never hears so.
    After(usize),
}

#[derive(Default)]
pub struct Store {
    pub records: BTreeMap<String, Vec<u8>>,
    /// How long each call takes.
    pub delay_ms: u64,
    /// How many of the next commits fail.
    pub failing_commits: usize,
    /// How many of the next loads fail.
    pub failing_loads: usize,
    /// Another process holds every lock, and the host says so rather than wait.
    pub locked_elsewhere: bool,
    pub crash_at: Option<CrashPoint>,
    /// Commits that reached the store, failed ones included.
    pub commits: usize,
    /// When the last commit was written.
    pub committed_at: Option<u64>,
    /// For each run, when the engine made the last commit that was written. It holds all that came before.
    pub durable_until: BTreeMap<u32, u64>,
    /// The run and time in which the engine made the commit in flight. A retry leaves it as it is.
    pub(crate) in_flight: Option<(u32, u64)>,
    pub(crate) locks: BTreeMap<CallId, String>,
}

/// The process died.
pub(crate) struct Crash;

fn failure(code: Option<ErrorCode>) -> HostError {
    HostError { message: "the model store refuses".into(), code, status: None }
}

fn spend(count: &mut usize) -> bool {
    let left = *count > 0;
    *count -= usize::from(left);
    left
}

impl Store {
    /// The names whose locks the client holds.
    pub fn held_locks(&self) -> BTreeSet<&str> {
        self.locks.values().map(String::as_str).collect()
    }

    pub(crate) fn serve(
        &mut self,
        time: u64,
        id: CallId,
        call: Call,
    ) -> Result<Result<Reply, HostError>, Crash> {
        Ok(match call {
            Call::Lock { name } if self.locked_elsewhere || self.held_locks().contains(&*name) => {
                Err(failure(Some(ErrorCode::StoreLocked)))
            }
            Call::Lock { name } => {
                self.locks.insert(id, name);
                Ok(Reply::Done)
            }
            Call::Load { .. } if spend(&mut self.failing_loads) => Err(failure(None)),
            Call::Load { prefix } => {
                let matching = self.records.iter().filter(|(key, _)| key.starts_with(&prefix));
                Ok(Reply::Records(matching.map(|(key, value)| (key.clone(), value.clone())).collect()))
            }
            Call::Commit { puts, deletes } => {
                self.commits += 1;
                if self.crash_at == Some(CrashPoint::Before(self.commits)) {
                    return Err(Crash);
                }
                if spend(&mut self.failing_commits) {
                    return Ok(Err(failure(None)));
                }
                for key in deletes {
                    assert!(puts.iter().all(|put| put.0 != key), "one commit both puts and deletes {key}");
                    self.records.remove(&key);
                }
                self.records.extend(puts);
                self.committed_at = Some(time);
                self.durable_until.extend(self.in_flight.take());
                if self.crash_at == Some(CrashPoint::After(self.commits)) {
                    return Err(Crash);
                }
                Ok(Reply::Done)
            }
            Call::Function(function) => unreachable!("{function:?} is the server's to answer"),
        })
    }
}
