//! A thread that runs jobs in order and keeps alarms.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::Instant;

use restitch_core::ErrorCode;

use crate::error::{NativeError, Result};

type Job = Box<dyn FnOnce() + Send>;

/// What an alarm is for. A worker keeps one of each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Alarm {
    Engine,
    Recall,
    Rest,
}

enum Message {
    Run(Job),
    Alarm(Alarm, Option<Instant>, Job),
}

/// Dropping it ends the thread after the jobs already given. Nobody waits for that, because the
/// thread may be inside a callback that needs whoever is closing.
pub(crate) struct Worker(Sender<Message>);

impl Worker {
    pub fn spawn(name: &str) -> Result<Self> {
        let (sender, messages) = channel();
        #[cfg(feature = "test-hooks")]
        let counted = crate::census::Counted::new();
        let spawned = thread::Builder::new().name(name.to_owned()).spawn(move || {
            #[cfg(feature = "test-hooks")]
            let _counted = counted;
            serve(&messages);
        });
        match spawned {
            Ok(_) => Ok(Self(sender)),
            Err(cause) => Err(NativeError::new(ErrorCode::HostFailed, &format!("no thread: {cause}"))),
        }
    }

    pub fn run(&self, job: impl FnOnce() + Send + 'static) {
        self.post(Message::Run(Box::new(job)));
    }

    /// Replaces the alarm, or clears it.
    pub fn set_alarm(&self, alarm: Alarm, at: Option<Instant>, job: impl FnOnce() + Send + 'static) {
        self.post(Message::Alarm(alarm, at, Box::new(job)));
    }

    fn post(&self, message: Message) {
        // The receiver outlives this sender unless a job panicked, which has been printed.
        let _ = self.0.send(message);
    }
}

fn serve(messages: &Receiver<Message>) {
    let mut alarms: Vec<(Alarm, Instant, Job)> = Vec::new();
    loop {
        // Looked at first, so that a stream of jobs cannot hold an alarm back.
        alarms.extract_if(.., |(_, at, _)| *at <= Instant::now()).for_each(|(_, _, job)| job());
        let message = match alarms.iter().map(|(_, at, _)| at).min() {
            Some(at) => messages.recv_timeout(at.saturating_duration_since(Instant::now())),
            None => messages.recv().map_err(RecvTimeoutError::from),
        };
        match message {
            Ok(Message::Run(job)) => job(),
            Ok(Message::Alarm(alarm, at, job)) => {
                alarms.retain(|(other, ..)| *other != alarm);
                alarms.extend(at.map(|at| (alarm, at, job)));
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
