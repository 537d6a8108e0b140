//! Where a client keeps positions, journals and queued writes.

use std::sync::Arc;

use restitch_core::Record;

use crate::BoxError;
use crate::platform::{Held, MaybeSend, MaybeSync, Task};

/// A place for state, which several clients may share. A clone is the same store.
///
/// A client keeps its store open until it has closed, so you need not keep this value.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("state.db");
/// let store = restitch::Store::file(&path)?;
/// assert_eq!(restitch::Store::file(&path).unwrap_err().code, restitch::ErrorCode::StoreLocked);
/// # Ok::<(), restitch::Error>(())
/// ```
#[derive(Clone)]
pub struct Store(pub(crate) Backend);

#[derive(Clone)]
pub(crate) enum Backend {
    BuiltIn(Arc<restitch_store::Store>),
    Custom(Arc<dyn AnyStore>),
}

impl Store {
    /// A store that lasts as long as its clones and its clients.
    pub fn memory() -> Self {
        Self(Backend::BuiltIn(Arc::new(restitch_store::Store::memory())))
    }

    /// Opens or creates a database file. This blocks while it does.
    ///
    /// A file has one owner at a time. A second gets `StoreLocked`, in this process or any other.
    #[cfg(not(target_family = "wasm"))]
    pub fn file(path: impl AsRef<std::path::Path>) -> crate::Result<Self> {
        restitch_store::Store::file(path).map(|store| Self(Backend::BuiltIn(Arc::new(store))))
    }

    /// A store of your own.
    pub fn custom(store: impl CustomStore) -> Self {
        Self(Backend::Custom(Arc::new(store)))
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Store").finish_non_exhaustive()
    }
}

/// A map from text keys to bytes, such as a table in your own database.
pub trait CustomStore: MaybeSend + MaybeSync + 'static {
    /// Holds a name until it is dropped.
    type Lock: MaybeSend + 'static;

    /// Reads every record whose key starts with the prefix, in any order.
    fn load(&self, prefix: String) -> impl Future<Output = Result<Vec<Record>, BoxError>> + MaybeSend;

    /// Writes all of this durably, or none of it.
    fn commit(
        &self,
        puts: Vec<Record>,
        deletes: Vec<String>,
    ) -> impl Future<Output = Result<(), BoxError>> + MaybeSend;

    /// Takes a name. If it is held, either wait or return an [`Error`](crate::Error) with the code
    /// `StoreLocked`. A holder that dies must lose it.
    fn lock(&self, name: String) -> impl Future<Output = Result<Self::Lock, BoxError>> + MaybeSend;
}

/// A [`CustomStore`] with its types hidden.
pub(crate) trait AnyStore: MaybeSend + MaybeSync {
    fn load(self: Arc<Self>, prefix: String) -> Task<Result<Vec<Record>, BoxError>>;
    fn commit(self: Arc<Self>, puts: Vec<Record>, deletes: Vec<String>) -> Task<Result<(), BoxError>>;
    fn lock(self: Arc<Self>, name: String) -> Task<Result<Held, BoxError>>;
}

impl<S: CustomStore> AnyStore for S {
    fn load(self: Arc<Self>, prefix: String) -> Task<Result<Vec<Record>, BoxError>> {
        Box::pin(async move { CustomStore::load(&*self, prefix).await })
    }

    fn commit(self: Arc<Self>, puts: Vec<Record>, deletes: Vec<String>) -> Task<Result<(), BoxError>> {
        Box::pin(async move { CustomStore::commit(&*self, puts, deletes).await })
    }

    fn lock(self: Arc<Self>, name: String) -> Task<Result<Held, BoxError>> {
        Box::pin(async move { Ok(Box::new(CustomStore::lock(&*self, name).await?) as Held) })
    }
}
