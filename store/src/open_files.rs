//! The store files that this process has open. None is opened twice, even on a system without locks.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};

use restitch_core::{Error, ErrorCode};

use crate::file::{File, FileId};
use crate::lease::Lease;
use crate::shared::Shared;
use crate::{Result, locked};

static OPEN: Mutex<BTreeMap<FileId, Weak<Shared>>> = Mutex::new(BTreeMap::new());
static UNLISTED: Condvar = Condvar::new();

/// Takes a file off the list when it is dropped.
pub(crate) struct Listing(FileId);

impl Drop for Listing {
    fn drop(&mut self) {
        locked(&OPEN).remove(&self.0);
        UNLISTED.notify_all();
    }
}

/// A file that its owner has shut, and that closing clients still use, passes to the new owner.
pub(crate) fn open(path: &Path) -> Result<Arc<Shared>> {
    let mut file = File::find(path)?;
    let id = file.id()?;
    let mut open = locked(&OPEN);
    while let Some(listed) = open.get(&id) {
        if let Some(shared) = listed.upgrade() {
            drop(open);
            let message = format!("{} is open already; share that store, or close it first", path.display());
            let taken = Error::new(ErrorCode::StoreLocked, &message);
            return shared.adopt().then_some(shared).ok_or(taken);
        }
        // Its last holder is closing it just now.
        open = UNLISTED.wait(open).unwrap_or_else(PoisonError::into_inner);
    }
    file.claim()?;
    let shared = Arc::new(Shared::in_file(Lease::new(file, Listing(FileId::clone(&id)))));
    open.insert(id, Arc::downgrade(&shared));
    Ok(shared)
}
