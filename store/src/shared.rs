//! A store's records and names, which last until the app and every client have let go.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use restitch_core::Record;

#[cfg(not(target_family = "wasm"))]
use crate::lease::Lease;
use crate::names::{Names, Ticket};
use crate::{Result, locked};

enum Records {
    Memory(Mutex<BTreeMap<String, Vec<u8>>>),
    #[cfg(not(target_family = "wasm"))]
    File(Box<Lease>),
}

pub(crate) struct Shared {
    records: Records,
    pub names: Names,
    is_owned: AtomicBool,
    #[cfg(feature = "test-hooks")]
    _counted: crate::census::Counted,
}

impl Shared {
    pub fn in_memory() -> Self {
        Self::new(Records::Memory(Mutex::default()))
    }

    fn new(records: Records) -> Self {
        Self {
            records,
            names: Names::default(),
            is_owned: AtomicBool::new(true),
            #[cfg(feature = "test-hooks")]
            _counted: crate::census::Counted::new(),
        }
    }

    pub fn disown(&self) {
        self.is_owned.store(false, Ordering::SeqCst);
    }

    pub fn unlock(&self, ticket: Ticket) {
        #[cfg(not(target_family = "wasm"))]
        if let (Some(lease), Some(name)) = (self.lease(), self.names.held_by(ticket)) {
            lease.readers.remove(ticket.session, name);
        }
        self.names.unlock(ticket);
    }

    pub fn end(&self, session: u64) {
        #[cfg(not(target_family = "wasm"))]
        self.lease().inspect(|lease| lease.end_session(session));
        self.names.end(session);
    }

    #[cfg_attr(target_family = "wasm", expect(unused_variables, reason = "only a file asks who reads"))]
    pub fn load(&self, session: u64, prefix: &str) -> Result<Vec<Record>> {
        match &self.records {
            Records::Memory(records) => {
                let records = locked(records);
                let rows = records.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix));
                Ok(rows.map(|(key, value)| (key.clone(), value.clone())).collect())
            }
            #[cfg(not(target_family = "wasm"))]
            Records::File(lease) => lease.load(session, prefix),
        }
    }

    #[cfg_attr(target_family = "wasm", expect(unused_variables, reason = "only a file asks who writes"))]
    pub fn commit(&self, session: u64, puts: Vec<Record>, deletes: &[String]) -> Result<()> {
        match &self.records {
            Records::Memory(records) => {
                let mut records = locked(records);
                records.extend(puts);
                deletes.iter().for_each(|key| drop(records.remove(key)));
                Ok(())
            }
            #[cfg(not(target_family = "wasm"))]
            Records::File(lease) => lease.commit(session, &puts, deletes),
        }
    }
}

#[cfg(not(target_family = "wasm"))]
impl Shared {
    pub fn in_file(lease: Lease) -> Self {
        Self::new(Records::File(Box::new(lease)))
    }

    /// False if it has an owner already.
    pub fn adopt(&self) -> bool {
        !self.is_owned.swap(true, Ordering::SeqCst)
    }

    pub fn lease(&self) -> Option<&Lease> {
        match &self.records {
            Records::Memory(_) => None,
            Records::File(lease) => Some(lease),
        }
    }
}
