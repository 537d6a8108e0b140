//! Tasks and clocks on tokio.

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::panic::catch_unwind;
use std::time::{Duration, SystemTime};

use restitch_core::{Error, ErrorCode, Now};
use tokio::runtime::Handle;
pub(crate) use tokio::task::yield_now as next_turn;
use tokio::time::Instant;

use crate::Result;

/// The runtime in which a client was made. With this, the client works from any thread.
pub(crate) struct Runtime {
    handle: Handle,
    started: Instant,
}

impl Runtime {
    pub fn current() -> Result<Self> {
        let unfit = |problem: &str| Error::new(ErrorCode::InvalidState, problem);
        let handle = Handle::try_current().map_err(|_| {
            unfit("connect needs a tokio runtime; call it from a task or from #[tokio::main]")
        })?;
        // Tokio tells of a missing driver only by a panic, which is better here than in a task.
        catch_unwind(|| drop(tokio::time::sleep(Duration::ZERO)))
            .map_err(|_| unfit("the tokio runtime has no timers; build it with enable_all()"))?;
        #[cfg(unix)]
        catch_unwind(|| drop(tokio::net::UnixStream::pair()))
            .map_err(|_| unfit("the tokio runtime has no I/O; build it with enable_all()"))?;
        Ok(Self { handle, started: Instant::now() })
    }

    pub fn now(&self) -> Now {
        let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Now { monotonic_ms: self.started.elapsed().as_millis() as u64, wall_ms: wall.as_millis() as u64 }
    }

    pub async fn sleep_until(&self, monotonic_ms: u64) {
        tokio::time::sleep(Duration::from_millis(monotonic_ms).saturating_sub(self.started.elapsed())).await;
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.handle.spawn(task);
    }

    /// The work runs even if the runtime shuts down first, so that a `main` which returns still commits.
    pub fn run_blocking(&self, work: impl FnOnce() + Send + 'static) {
        struct RunsOnDrop<F: FnOnce()>(Option<F>);

        impl<F: FnOnce()> Drop for RunsOnDrop<F> {
            fn drop(&mut self) {
                self.0.take().into_iter().for_each(|work| work());
            }
        }

        let work = RunsOnDrop(Some(work));
        self.handle.spawn_blocking(move || drop(work));
    }
}

/// The standard library keys its hashers from the system's randomness.
pub(crate) fn seed() -> u64 {
    RandomState::new().hash_one(())
}

pub(crate) fn warn(text: &str) {
    _ = writeln!(std::io::stderr(), "{text}");
}
