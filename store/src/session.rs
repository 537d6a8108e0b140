//! One client's use of a built-in store.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use restitch_core::{Answer, CallId, Error, ErrorCode, Record, Reply};

use crate::names::Ticket;
use crate::shared::Shared;
use crate::{Result, Store, locked};

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// A load or a commit, which may block. The host runs a session's jobs one at a time, in order.
///
/// A job lets go of the store before it returns, since its answer may end a close.
pub type Job = Box<dyn FnOnce() -> Answer + Send>;

/// One client's use of a store. Locks change at once, so that a name is free by the time that its
/// holder's close is answered.
pub struct Session {
    id: u64,
    /// Absent after the end, and if the store was shut before the start.
    store: Mutex<Option<Arc<Shared>>>,
}

impl Session {
    /// Keeps the store open until the session ends or is dropped.
    pub fn open(store: &Store) -> Self {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let store = locked(&store.shared).clone();
        #[cfg(not(target_family = "wasm"))]
        store.as_deref().and_then(Shared::lease).inspect(|lease| lease.begin_session());
        Self { id, store: Mutex::new(store) }
    }

    fn store(&self) -> Result<Arc<Shared>> {
        let closed = || Error::new(ErrorCode::StoreFailed, "the store is closed");
        locked(&self.store).clone().ok_or_else(closed)
    }

    /// Takes a name. The answer comes at once, unless the name's holder is closing.
    pub fn lock(&self, call: CallId, name: String, answer: impl FnOnce(Answer) + Send + 'static) {
        let ticket = Ticket { session: self.id, call };
        let answer = |held: Result<()>| answer(held.map(|()| Reply::Done).map_err(Into::into));
        match self.store() {
            Ok(store) => store.names.lock(name, ticket, Box::new(answer)),
            Err(error) => answer(Err(error)),
        }
    }

    /// Frees the name that this call holds or waits for, if there is one.
    pub fn unlock(&self, call: CallId) {
        if let Ok(store) = self.store() {
            store.unlock(Ticket { session: self.id, call });
        }
    }

    /// The job that reads every record whose key starts with the prefix.
    pub fn load(&self, prefix: String) -> Job {
        let (store, id) = (self.store(), self.id);
        Box::new(move || Ok(Reply::Records(store?.load(id, &prefix)?)))
    }

    /// The job that writes all of this or none of it.
    pub fn commit(&self, puts: Vec<Record>, deletes: Vec<String>) -> Job {
        let (store, id) = (self.store(), self.id);
        Box::new(move || Ok(store?.commit(id, puts, &deletes).map(|()| Reply::Done)?))
    }

    /// Says that the client is closing, so that other sessions wait for its names.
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
            store.end(self.id);
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.end();
    }
}
