//! A store's records and names, which last until the app and every client have let go.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use restitch_core::Record;

use crate::names::Names;
use crate::{Result, locked};
#[cfg(not(target_family = "wasm"))]
use crate::{file::File, open_files::Listing};

enum Records {
    Memory(BTreeMap<String, Vec<u8>>),
    /// The listing is dropped last, so that a file is listed for as long as it is open.
    #[cfg(not(target_family = "wasm"))]
    File {
        file: File,
        _listing: Listing,
    },
}

pub(crate) struct Shared {
    records: Mutex<Records>,
    pub names: Names,
    is_owned: AtomicBool,
    #[cfg(feature = "test-hooks")]
    _counted: crate::census::Counted,
}

impl Shared {
    pub fn in_memory() -> Self {
        Self::new(Records::Memory(BTreeMap::new()))
    }

    #[cfg(not(target_family = "wasm"))]
    pub fn in_file(file: File, listing: Listing) -> Self {
        Self::new(Records::File { file, _listing: listing })
    }

    fn new(records: Records) -> Self {
        Self {
            records: Mutex::new(records),
            names: Names::default(),
            is_owned: AtomicBool::new(true),
            #[cfg(feature = "test-hooks")]
            _counted: crate::census::Counted::new(),
        }
    }

    pub fn disown(&self) {
        self.is_owned.store(false, Ordering::SeqCst);
    }

    /// False if it has an owner already.
    #[cfg(not(target_family = "wasm"))]
    pub fn adopt(&self) -> bool {
        !self.is_owned.swap(true, Ordering::SeqCst)
    }

    pub fn load(&self, prefix: &str) -> Result<Vec<Record>> {
        match &mut *locked(&self.records) {
            Records::Memory(records) => {
                let rows = records.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix));
                Ok(rows.map(|(key, value)| (key.clone(), value.clone())).collect())
            }
            #[cfg(not(target_family = "wasm"))]
            Records::File { file, .. } => file.load(prefix),
        }
    }

    pub fn commit(&self, puts: Vec<Record>, deletes: &[String]) -> Result<()> {
        match &mut *locked(&self.records) {
            Records::Memory(records) => {
                records.extend(puts);
                deletes.iter().for_each(|key| drop(records.remove(key)));
                Ok(())
            }
            #[cfg(not(target_family = "wasm"))]
            Records::File { file, .. } => file.commit(&puts, deletes),
        }
    }
}
