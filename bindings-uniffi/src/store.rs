//! The app's hold on a built-in store.

use std::sync::Arc;

use restitch_store::Store;

use crate::error::NativeError;

/// A store that several clients may share.
#[derive(uniffi::Object)]
pub struct NativeStore(pub(crate) Store);

#[uniffi::export]
impl NativeStore {
    /// See [`Store::memory`].
    #[uniffi::constructor]
    pub fn memory() -> Arc<Self> {
        Arc::new(Self(Store::memory()))
    }

    /// See [`Store::file`]. This blocks, so call it off the main thread.
    #[uniffi::constructor]
    pub fn file(path: String) -> Result<Arc<Self>, NativeError> {
        Ok(Arc::new(Self(Store::file(path)?)))
    }

    /// See [`Store::shut`].
    pub fn shut(&self) {
        self.0.shut();
    }
}
