//! The built-in stores: one in memory and one in a file.

mod file;
mod lock;
mod names;
mod open_files;
mod session;
mod shared;

use std::sync::{Arc, Mutex};

use crate::error::NativeError;
use crate::host::locked;
pub(crate) use session::Session;
use shared::Shared;

/// The app's hold on a store that several clients may share.
#[derive(uniffi::Object)]
pub struct NativeStore {
    shared: Mutex<Option<Arc<Shared>>>,
}

#[uniffi::export]
impl NativeStore {
    /// A store that lasts as long as this object and its clients.
    #[uniffi::constructor]
    pub fn memory() -> Arc<Self> {
        Self::of(Arc::new(Shared::in_memory()))
    }

    /// Opens or creates a database file. This blocks, so call it off the main thread.
    ///
    /// A file has one owner at a time: a second gets `store-locked` until the first is shut.
    #[uniffi::constructor]
    pub fn file(path: String) -> Result<Arc<Self>, NativeError> {
        open_files::open(&path).map(Self::of)
    }

    /// Gives up the store. Its clients keep it until they have closed, so that their last commit is
    /// written. A client that is made after this gets `store-failed`.
    pub fn shut(&self) {
        let shared = locked(&self.shared).take();
        if let Some(shared) = shared {
            shared.disown();
        }
    }
}

impl NativeStore {
    fn of(shared: Arc<Shared>) -> Arc<Self> {
        Arc::new(Self { shared: Mutex::new(Some(shared)) })
    }
}
