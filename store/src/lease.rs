//! A file that can be left to other processes for a while.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use restitch_core::{ErrorCode, Record};

use crate::file::File;
use crate::open_files::Listing;
use crate::readers::Readers;
use crate::{Result, locked};

/// 20 s in all, which is less than a client waits for its store.
const WAITS: u32 = 400;
const WAIT: Duration = Duration::from_millis(50);

pub(crate) struct Lease {
    path: PathBuf,
    file: Mutex<Option<File>>,
    /// The file is held only for as long as each load or commit takes.
    is_released: AtomicBool,
    sessions: AtomicUsize,
    pub readers: Readers,
    /// Dropped last, so that a file is listed for as long as it is open.
    _listing: Listing,
}

impl Lease {
    pub fn new(file: File, listing: Listing) -> Self {
        let (is_released, sessions, readers) = Default::default();
        let path = file.path().to_owned();
        Self { path, file: Mutex::new(Some(file)), is_released, sessions, readers, _listing: listing }
    }

    /// A release lasts no longer than the sessions that it was for.
    pub fn begin_session(&self) {
        if self.sessions.fetch_add(1, Ordering::SeqCst) == 0 {
            self.is_released.store(false, Ordering::SeqCst);
        }
    }

    pub fn end_session(&self, session: u64) {
        self.readers.end(session);
        self.sessions.fetch_sub(1, Ordering::SeqCst);
    }

    pub fn load(&self, session: u64, prefix: &str) -> Result<Vec<Record>> {
        self.with_file(|file| file.load(prefix).inspect(|_| self.readers.add(session, prefix)))
    }

    pub fn commit(&self, session: u64, puts: &[Record], deletes: &[String]) -> Result<()> {
        self.with_file(|file| {
            self.readers.check(session, puts.iter().map(|(key, _)| key).chain(deletes))?;
            file.commit(puts, deletes)
        })
    }

    pub fn release(&self) {
        let mut held = locked(&self.file);
        self.is_released.store(true, Ordering::SeqCst);
        held.iter_mut().for_each(File::shrink);
        self.leave_if_released(&mut held);
    }

    pub fn retake(&self) -> Result<Vec<String>> {
        let mut held = locked(&self.file);
        self.is_released.store(false, Ordering::SeqCst);
        self.hold(&mut held)?;
        Ok(self.readers.outdated())
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
        let mut waits = 0..WAITS;
        loop {
            let mut held = locked(&self.file);
            match self.hold(&mut held) {
                Ok(file) => {
                    let result = work(file);
                    self.leave_if_released(&mut held);
                    return result;
                }
                Err(error) if error.code == ErrorCode::StoreLocked && waits.next().is_some() => {}
                Err(error) => return Err(error),
            }
            drop(held);
            thread::sleep(WAIT);
        }
    }

    fn hold<'a>(&self, held: &'a mut Option<File>) -> Result<&'a mut File> {
        let file = match held.take() {
            Some(file) => file,
            None => {
                // By its path, since the file may have been replaced.
                let mut file = File::find(&self.path)?;
                file.claim()?;
                self.readers.note_return(|prefix| file.digest(prefix).ok());
                file
            }
        };
        Ok(held.insert(file))
    }

    fn leave_if_released(&self, held: &mut Option<File>) {
        if let Some(mut file) = held.take_if(|_| self.is_released.load(Ordering::SeqCst)) {
            self.readers.note_leaving(|prefix| file.digest(prefix).ok());
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        locked(&self.file).iter_mut().for_each(File::shrink);
    }
}
