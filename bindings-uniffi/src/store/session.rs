//! One client's use of a built-in store.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use restitch_core::{CallId, ErrorCode, Record, Reply};

use super::NativeStore;
use super::names::Ticket;
use super::shared::Shared;
use crate::error::{NativeError, Result};
use crate::host::locked;
use crate::worker::Worker;

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// Loads and commits run in order on its thread. Locks change at once, so that a name is free by
/// the time that its holder's close is answered.
pub(crate) struct Session {
    id: u64,
    /// Absent after the end, and if the store was shut before the start.
    store: Mutex<Option<Arc<Shared>>>,
    worker: Worker,
}

impl Session {
    pub fn open(store: &NativeStore) -> Result<Self> {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let store = Mutex::new(locked(&store.shared).clone());
        Ok(Self { id, store, worker: Worker::spawn("restitch-store")? })
    }

    fn store(&self) -> Result<Arc<Shared>> {
        let closed = || NativeError::new(ErrorCode::StoreFailed, "the store is closed");
        locked(&self.store).clone().ok_or_else(closed)
    }

    /// The job lets go of the store before it answers, since the answer may end a close.
    fn run(
        &self,
        job: impl FnOnce(&Shared) -> Result<Reply> + Send + 'static,
        answer: impl FnOnce(Result<Reply>) + Send + 'static,
    ) {
        let store = self.store();
        self.worker.run(move || answer(store.and_then(|store| job(&store))));
    }

    pub fn lock(&self, call: CallId, name: String, answer: impl FnOnce(Result<Reply>) + Send + 'static) {
        let ticket = Ticket { session: self.id, call };
        match self.store() {
            Ok(store) => store.names.lock(name, ticket, Box::new(|held| answer(held.map(|()| Reply::Done)))),
            Err(error) => answer(Err(error)),
        }
    }

    pub fn unlock(&self, call: CallId) {
        if let Ok(store) = self.store() {
            store.names.unlock(Ticket { session: self.id, call });
        }
    }

    pub fn load(&self, prefix: String, answer: impl FnOnce(Result<Reply>) + Send + 'static) {
        self.run(move |store| store.load(&prefix).map(Reply::Records), answer);
    }

    pub fn commit(
        &self,
        puts: Vec<Record>,
        deletes: Vec<String>,
        answer: impl FnOnce(Result<Reply>) + Send + 'static,
    ) {
        self.run(move |store| store.commit(puts, &deletes).map(|()| Reply::Done), answer);
    }

    pub fn begin_close(&self) {
        // Under the lock, so that this cannot come after the end.
        if let Some(store) = &*locked(&self.store) {
            store.names.begin_close(self.id);
        }
    }

    /// Frees its names, and the file too if nobody else has it.
    pub fn end(&self) {
        let store = locked(&self.store).take();
        if let Some(store) = store {
            store.names.end(self.id);
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.end();
    }
}
