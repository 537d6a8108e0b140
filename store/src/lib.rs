//! The built-in stores: one in memory and one in a file.
//!
//! The app holds a [`Store`], and each client has a [`Session`] on it. Nothing here starts a thread.

#![deny(missing_docs)]

#[cfg(feature = "test-hooks")]
mod census;
#[cfg(not(target_family = "wasm"))]
mod file;
#[cfg(not(target_family = "wasm"))]
mod lease;
#[cfg(not(target_family = "wasm"))]
mod lock;
mod names;
#[cfg(not(target_family = "wasm"))]
mod open_files;
#[cfg(not(target_family = "wasm"))]
mod readers;
mod session;
mod shared;
#[cfg(not(target_family = "wasm"))]
mod space;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[cfg(feature = "test-hooks")]
pub use census::live_stores;
pub use session::{Job, Session};
use shared::Shared;

type Result<T> = std::result::Result<T, restitch_core::Error>;

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The app's hold on a store that several clients may share. Dropping it shuts it.
pub struct Store {
    shared: Mutex<Option<Arc<Shared>>>,
}

impl Store {
    /// A store that lasts as long as this value and its sessions.
    pub fn memory() -> Self {
        Self::of(Arc::new(Shared::in_memory()))
    }

    /// Opens or creates a database file. This blocks.
    ///
    /// A file has one owner at a time: a second gets `store-locked` until the first is shut.
    #[cfg(not(target_family = "wasm"))]
    pub fn file(path: impl AsRef<std::path::Path>) -> Result<Self> {
        let store = Self::of(open_files::open(path.as_ref())?);
        // A file that passes from its last owner may have been released.
        store.retake()?;
        Ok(store)
    }

    /// Unlocks the file, so that another process can open it. This blocks.
    ///
    /// Until [`Store::retake`], each load or commit locks the file for as long as it takes. It waits
    /// up to 20 s for another process to close the file, and then gets `store-locked`. A session that
    /// opens while there is no other ends the release too.
    #[cfg(not(target_family = "wasm"))]
    pub fn release(&self) {
        self.shared().as_deref().and_then(Shared::lease).inspect(|lease| lease.release());
    }

    /// Holds the file again, or gets `store-locked` while another process has it. This blocks.
    ///
    /// Returns the prefixes that have changed since a session loaded them. Until the session loads
    /// one again, its commits there get `store-locked` and write nothing.
    #[cfg(not(target_family = "wasm"))]
    pub fn retake(&self) -> Result<Vec<String>> {
        self.shared().as_deref().and_then(Shared::lease).map_or(Ok(Vec::new()), |lease| lease.retake())
    }

    #[cfg(not(target_family = "wasm"))]
    fn shared(&self) -> Option<Arc<Shared>> {
        locked(&self.shared).clone()
    }

    /// Gives up the store. Its sessions keep it until they end, so that their last commit is
    /// written. A session that is opened after this gets `store-failed`.
    pub fn shut(&self) {
        let shared = locked(&self.shared).take();
        if let Some(shared) = shared {
            shared.disown();
        }
    }

    fn of(shared: Arc<Shared>) -> Self {
        Self { shared: Mutex::new(Some(shared)) }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.shut();
    }
}
