//! A file that can be left to other processes for a while.

use std::path::PathBuf;
use std::sync::Mutex;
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

struct State {
    file: Option<File>,
    /// The file is held only for as long as each load or commit takes.
    is_released: bool,
}

pub(crate) struct Lease {
    path: PathBuf,
    state: Mutex<State>,
    pub readers: Readers,
    /// Dropped last, so that a file is listed for as long as it is open.
    _listing: Listing,
}

impl Lease {
    pub fn new(file: File, listing: Listing) -> Self {
        let path = file.path().to_owned();
        let state = Mutex::new(State { file: Some(file), is_released: false });
        Self { path, state, readers: Readers::default(), _listing: listing }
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
        let mut state = locked(&self.state);
        state.is_released = true;
        state.file.iter_mut().for_each(File::shrink);
        self.leave_if_released(&mut state);
    }

    pub fn retake(&self) -> Result<Vec<String>> {
        let mut state = locked(&self.state);
        state.is_released = false;
        self.hold(&mut state)?;
        Ok(self.readers.outdated())
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
        let mut waits = 0..WAITS;
        loop {
            let mut state = locked(&self.state);
            match self.hold(&mut state) {
                Ok(file) => {
                    let result = work(file);
                    self.leave_if_released(&mut state);
                    return result;
                }
                Err(error) if error.code == ErrorCode::StoreLocked && waits.next().is_some() => {}
                Err(error) => return Err(error),
            }
            drop(state);
            thread::sleep(WAIT);
        }
    }

    fn hold<'a>(&self, state: &'a mut State) -> Result<&'a mut File> {
        let file = match state.file.take() {
            Some(file) => file,
            None => {
                // By its path, since the file may have been replaced.
                let mut file = File::find(&self.path)?;
                file.claim()?;
                self.readers.note_return(|prefix| file.digest(prefix).ok());
                file
            }
        };
        Ok(state.file.insert(file))
    }

    fn leave_if_released(&self, State { file, is_released }: &mut State) {
        if let Some(mut file) = file.take_if(|_| *is_released) {
            self.readers.note_leaving(|prefix| file.digest(prefix).ok());
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        locked(&self.state).file.iter_mut().for_each(File::shrink);
    }
}
