//! Puts a client to rest while its app is in the background: paused, committed and with its file unlocked.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use restitch_core::{ErrorCode, Input};
use restitch_store::Store;

use crate::asker::Asker;
use crate::error::Result;
use crate::foreign::NativeLifecycle;
use crate::host::locked;
use crate::records::NativeRequest;
use crate::store::NativeStore;
use crate::worker::{Alarm, Worker};

/// How often it tries for a file that another process has.
const RETAKE_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Wishes {
    policy: Option<(Duration, Arc<dyn NativeLifecycle>)>,
    /// When the grace ends. Absent in the foreground.
    rest_at: Option<Instant>,
    /// How many syncs keep it awake.
    syncs: usize,
    /// The platform gives no more time, not even for a sync.
    is_out_of_time: bool,
    is_paused_by_app: bool,
    unlocks_at_close: bool,
}

pub(crate) struct Background {
    asker: Asker,
    store: Option<Arc<NativeStore>>,
    wishes: Mutex<Wishes>,
    is_resting: AtomicBool,
    /// Takes each step in turn, and may block on the disk. Most clients never need it.
    worker: OnceLock<Worker>,
}

impl Background {
    pub fn new(asker: Asker, store: Option<Arc<NativeStore>>) -> Self {
        Self {
            asker,
            store,
            wishes: Mutex::default(),
            is_resting: AtomicBool::new(false),
            worker: OnceLock::new(),
        }
    }

    pub fn set_policy(&self, grace: Duration, face: Arc<dyn NativeLifecycle>) {
        locked(&self.wishes).policy = Some((grace, face));
    }

    /// The app has left the screen. `at_once` cuts the grace short.
    pub fn enter(&self, at_once: bool) -> Result<()> {
        let mut wishes = locked(&self.wishes);
        let Some((grace, _)) = wishes.policy else { return Ok(()) };
        let at = Instant::now().checked_add(if at_once { Duration::ZERO } else { grace });
        wishes.rest_at = wishes.rest_at.into_iter().chain(at).min();
        wishes.is_out_of_time |= at_once;
        if self.worker.get().is_none() {
            let worker = Worker::spawn("restitch-rest")?;
            self.worker.get_or_init(|| worker);
        }
        drop(wishes);
        self.review_at(Instant::now());
        Ok(())
    }

    pub fn leave(&self) {
        self.change(|wishes| (wishes.rest_at, wishes.is_out_of_time) = (None, false));
    }

    pub fn note_app_paused(&self, is_paused: bool) {
        locked(&self.wishes).is_paused_by_app = is_paused;
    }

    pub fn begin_sync(&self) {
        self.change(|wishes| (wishes.syncs, wishes.is_out_of_time) = (wishes.syncs + 1, false));
    }

    pub fn end_sync(&self) {
        self.change(|wishes| wishes.syncs -= 1);
    }

    /// Calls `then` once the wishes so far have been acted on.
    pub fn after_review(&self, then: impl FnOnce() + Send + 'static) {
        match self.worker.get() {
            Some(worker) => worker.run(then),
            None => then(),
        }
    }

    pub fn unlock_at_close(&self) {
        locked(&self.wishes).unlocks_at_close = true;
    }

    /// The app may be suspended next, while its store is still open.
    pub fn handle_closed(&self) {
        let wishes = locked(&self.wishes);
        let unlocks = wishes.unlocks_at_close || wishes.rest_at.is_some();
        drop(wishes);
        self.store.iter().filter(|_| unlocks).for_each(|store| store.0.release());
    }

    pub fn is_out_of_time(&self) -> bool {
        locked(&self.wishes).is_out_of_time
    }

    pub fn is_resting(&self) -> bool {
        self.is_resting.load(Ordering::SeqCst)
    }

    fn change(&self, edit: impl FnOnce(&mut Wishes)) {
        edit(&mut locked(&self.wishes));
        self.review_at(Instant::now());
    }

    fn review_at(&self, at: Instant) {
        let (Some(worker), asker) = (self.worker.get(), self.asker.clone()) else { return };
        let review = move || asker.parts().into_iter().for_each(|parts| parts.background.review());
        if at <= Instant::now() {
            worker.run(review)
        } else {
            worker.set_alarm(Alarm::Rest, Some(at), review)
        }
    }

    fn review(&self) {
        let wishes = locked(&self.wishes);
        let Some((_, face)) = wishes.policy.clone() else { return };
        let rest_at = wishes.rest_at.filter(|_| wishes.syncs == 0 || wishes.is_out_of_time);
        drop(wishes);
        if rest_at.is_some_and(|at| at <= Instant::now()) {
            self.rest();
            let _ = face.rested();
        } else {
            rest_at.into_iter().for_each(|at| self.review_at(at));
            self.wake();
        }
    }

    fn rest(&self) {
        self.is_resting.store(true, Ordering::SeqCst);
        // A failed commit reaches the subscriptions that it concerns. The lock must go all the same.
        let _ = self.asker.ask(NativeRequest::Pause);
        self.store.iter().map(|store| &store.0).for_each(Store::release);
    }

    fn wake(&self) {
        if !self.is_resting() {
            return;
        }
        match self.store.as_ref().map_or(Ok(Vec::new()), |store| store.0.retake()) {
            Ok(changed) => changed.into_iter().for_each(|prefix| self.asker.tell(Input::NameLost { prefix })),
            Err(error) if error.code == ErrorCode::StoreLocked => {
                return self.review_at(Instant::now() + RETAKE_INTERVAL);
            }
            Err(error) => _ = self.asker.parts().map(|parts| parts.listener.report(error)),
        }
        if !locked(&self.wishes).is_paused_by_app {
            let _ = self.asker.ask(NativeRequest::Resume);
        }
        self.is_resting.store(false, Ordering::SeqCst);
    }
}
