//! A store's records and names, which last until the app and every client have let go.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use restitch_core::Record;

use super::file::File;
use super::names::Names;
use super::open_files::Listing;
use crate::census::Counted;
use crate::error::Result;
use crate::host::locked;

enum Records {
    Memory(BTreeMap<String, Vec<u8>>),
    File(File),
}

pub(super) struct Shared {
    records: Mutex<Records>,
    pub names: Names,
    is_owned: AtomicBool,
    /// Dropped after `records`, so that a file is listed for as long as it is open.
    _listing: Option<Listing>,
    _counted: Counted,
}

impl Shared {
    pub fn in_memory() -> Self {
        Self::new(Records::Memory(BTreeMap::new()), None)
    }

    pub fn in_file(file: File, listing: Listing) -> Self {
        Self::new(Records::File(file), Some(listing))
    }

    fn new(records: Records, listing: Option<Listing>) -> Self {
        Self {
            records: Mutex::new(records),
            names: Names::default(),
            is_owned: AtomicBool::new(true),
            _listing: listing,
            _counted: Counted::new(),
        }
    }

    pub fn disown(&self) {
        self.is_owned.store(false, Ordering::SeqCst);
    }

    /// False if it has an owner already.
    pub fn adopt(&self) -> bool {
        !self.is_owned.swap(true, Ordering::SeqCst)
    }

    pub fn load(&self, prefix: &str) -> Result<Vec<Record>> {
        match &mut *locked(&self.records) {
            Records::Memory(records) => {
                let rows = records.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix));
                Ok(rows.map(|(key, value)| (key.clone(), value.clone())).collect())
            }
            Records::File(file) => file.load(prefix),
        }
    }

    pub fn commit(&self, puts: Vec<Record>, deletes: &[String]) -> Result<()> {
        match &mut *locked(&self.records) {
            Records::Memory(records) => {
                records.extend(puts);
                deletes.iter().for_each(|key| drop(records.remove(key)));
                Ok(())
            }
            Records::File(file) => file.commit(&puts, deletes),
        }
    }
}
