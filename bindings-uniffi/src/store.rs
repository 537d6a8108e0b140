//! The app's hold on a built-in store.

use std::sync::Arc;

use restitch_store::Store;

use crate::error::NativeError;

/// A name whose records another process has changed since a client read them.
#[derive(uniffi::Record)]
pub struct NativeChangedName {
    /// `nostr`, `jetstream` or `custom`.
    pub wire: String,
    /// A subscription's name. Absent for the outbox and the results of writes.
    pub name: Option<String>,
}

impl NativeChangedName {
    fn of(prefix: &str) -> Option<Self> {
        let (wire, folder) = prefix.strip_suffix('/')?.split_once('/')?;
        let name = if folder == "@writes" { None } else { Some(percent_decoded(folder)?) };
        Some(Self { wire: wire.to_owned(), name })
    }
}

fn percent_decoded(text: &str) -> Option<String> {
    let mut parts = text.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}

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

    /// See [`Store::release`]. This blocks.
    pub fn release(&self) {
        self.0.release();
    }

    /// See [`Store::retake`]. This blocks.
    pub fn retake(&self) -> Result<Vec<NativeChangedName>, NativeError> {
        Ok(self.0.retake()?.iter().filter_map(|prefix| NativeChangedName::of(prefix)).collect())
    }

    /// See [`Store::shut`].
    pub fn shut(&self) {
        self.0.shut();
    }
}
