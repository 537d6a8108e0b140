//! Answers the core's calls to the store, the app's functions and the HTTP client.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::{AbortHandle, Abortable};
use restitch_core::{
    Answer, Call, CallId, CredentialsRequest, Error, ErrorCode, Function, HostError, Input, LogEntry, Reply,
    custom, nostr,
};
use restitch_store::{Job, Session};
use tokio::sync::oneshot;

use super::{Link, locked};
use crate::Store;
use crate::callback::{Callback, catching, catching_async, host_error};
use crate::codec::Codec;
use crate::platform::{self, Held, MaybeSend, SharedFn};
use crate::store::{AnyStore, Backend};

/// The functions that the app has supplied.
#[derive(Clone, Default)]
pub(crate) struct Functions {
    pub on_error: Option<Arc<SharedFn<Error, ()>>>,
    pub log: Option<Arc<SharedFn<LogEntry, ()>>>,
    pub credentials: Option<Callback<CredentialsRequest, Reply>>,
    pub sign: Option<Callback<nostr::EventTemplate, Reply>>,
    pub auth: Option<Callback<String, Reply>>,
    pub nostr_page: Option<Callback<nostr::PageRequest, Reply>>,
    pub custom_page: Option<Callback<custom::PageRequest, Reply>>,
    pub codec: Option<Arc<dyn Codec>>,
}

impl Functions {
    async fn run(self, function: Function) -> Answer {
        let running = match function {
            Function::Fetch(request) => return platform::fetch(request).await.map(Reply::Text),
            Function::Credentials(request) => self.credentials.map(|run| run(request)),
            Function::Sign(template) => self.sign.map(|run| run(template)),
            Function::Auth { relay } => self.auth.map(|run| run(relay)),
            Function::NostrPage(request) => self.nostr_page.map(|run| run(request)),
            Function::CustomPage(request) => self.custom_page.map(|run| run(request)),
        };
        let removed = || Error::new(ErrorCode::InvalidState, "the app has removed this function");
        running.ok_or_else(removed)?.await.map_err(host_error)
    }
}

enum Storage {
    BuiltIn(Session),
    Custom(Arc<dyn AnyStore>),
}

/// A call that is running, or holds a custom store's lock. Dropping it ends either.
struct Pending {
    task: AbortHandle,
    lock: Option<Held>,
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.task.abort();
        // The app's code runs here, and its panic must not stop the client.
        _ = catching(|| drop(self.lock.take()));
    }
}

/// A built-in store's work, which runs in order and off the runtime's own threads.
#[derive(Default)]
struct Jobs {
    waiting: VecDeque<(CallId, Job)>,
    is_running: bool,
}

pub(crate) struct Calls {
    functions: Mutex<Functions>,
    storage: Storage,
    pending: Mutex<HashMap<CallId, Pending>>,
    jobs: Mutex<Jobs>,
}

impl Calls {
    pub fn new(functions: Functions, store: Option<Store>) -> Self {
        let storage = match store.unwrap_or_else(Store::memory).0 {
            Backend::BuiltIn(store) => Storage::BuiltIn(Session::open(&store)),
            Backend::Custom(store) => Storage::Custom(store),
        };
        Self { functions: Mutex::new(functions), storage, pending: Mutex::default(), jobs: Mutex::default() }
    }

    pub fn functions(&self) -> Functions {
        locked(&self.functions).clone()
    }

    pub fn codec(&self) -> Option<Arc<dyn Codec>> {
        locked(&self.functions).codec.clone()
    }

    /// Returns the signer that it replaces.
    pub fn replace_signer(
        &self,
        signer: Option<Callback<nostr::EventTemplate, Reply>>,
    ) -> Option<Callback<nostr::EventTemplate, Reply>> {
        std::mem::replace(&mut locked(&self.functions).sign, signer)
    }

    pub fn start(&self, link: Arc<Link>, call: CallId, request: Call) {
        match (request, &self.storage) {
            (Call::Function(function), _) => {
                self.spawn(link, call, self.functions().run(function).map(|answer| Ok((answer?, None))));
            }
            (Call::Lock { name }, Storage::BuiltIn(session)) => {
                let (sender, answer) = oneshot::channel();
                session.lock(call, name, |result| _ = sender.send(result));
                self.spawn(link, call, async { Ok((answer.await.map_err(|_| Error::closed())??, None)) });
            }
            (Call::Load { prefix }, Storage::BuiltIn(session)) => {
                self.queue(link, call, session.load(prefix))
            }
            (Call::Commit { puts, deletes }, Storage::BuiltIn(session)) => {
                self.queue(link, call, session.commit(puts, deletes));
            }
            (Call::Lock { name }, Storage::Custom(store)) => {
                let locking = Arc::clone(store).lock(name);
                self.spawn(link, call, async { Ok((Reply::Done, Some(locking.await.map_err(host_error)?))) });
            }
            (Call::Load { prefix }, Storage::Custom(store)) => {
                let loading = Arc::clone(store).load(prefix);
                self.spawn(link, call, async {
                    Ok((Reply::Records(loading.await.map_err(host_error)?), None))
                });
            }
            (Call::Commit { puts, deletes }, Storage::Custom(store)) => {
                let writing = Arc::clone(store).commit(puts, deletes);
                self.spawn(link, call, async {
                    writing.await.map(|()| (Reply::Done, None)).map_err(host_error)
                });
            }
        }
    }

    /// The work may win a lock, which is then kept until the call is aborted.
    fn spawn(
        &self,
        link: Arc<Link>,
        call: CallId,
        work: impl Future<Output = Result<(Reply, Option<Held>), HostError>> + MaybeSend + 'static,
    ) {
        let (task, registration) = AbortHandle::new_pair();
        locked(&self.pending).insert(call, Pending { task, lock: None });
        Arc::clone(&link).host().runtime().spawn(async move {
            let Ok(outcome) = Abortable::new(catching_async(work), registration).await else { return };
            let (result, lock) = match outcome.unwrap_or_else(|panic| Err(host_error(panic))) {
                Ok((reply, lock)) => (Ok(reply), lock),
                Err(error) => (Err(error), None),
            };
            if link.host().calls().finish(call, lock) {
                link.handle(Input::Reply { call, result });
            }
        });
    }

    /// Returns false if the call was aborted meanwhile.
    fn finish(&self, call: CallId, lock: Option<Held>) -> bool {
        let mut pending = locked(&self.pending);
        match pending.get_mut(&call) {
            Some(entry) if lock.is_some() => entry.lock = lock,
            Some(_) => _ = pending.remove(&call),
            None => return false,
        }
        true
    }

    fn queue(&self, link: Arc<Link>, call: CallId, job: Job) {
        let mut jobs = locked(&self.jobs);
        jobs.waiting.push_back((call, job));
        if std::mem::replace(&mut jobs.is_running, true) {
            return;
        }
        drop(jobs);
        Arc::clone(&link).host().runtime().run_blocking(move || {
            while let Some((call, job)) = link.host().calls().next_job() {
                link.handle(Input::Reply { call, result: job() });
            }
        });
    }

    fn next_job(&self) -> Option<(CallId, Job)> {
        let mut jobs = locked(&self.jobs);
        jobs.is_running = !jobs.waiting.is_empty();
        jobs.waiting.pop_front()
    }

    pub fn abort(&self, call: CallId) {
        let pending = locked(&self.pending).remove(&call);
        drop(pending);
        if let Storage::BuiltIn(session) = &self.storage {
            session.unlock(call);
        }
    }

    /// Lets the store's other clients wait for this one's names.
    pub fn begin_close(&self) {
        if let Storage::BuiltIn(session) = &self.storage {
            session.begin_close();
        }
    }

    /// Frees the store. It drops the app's functions too, since they may hold the client.
    pub fn end(&self) {
        let pending = std::mem::take(&mut *locked(&self.pending));
        let functions = std::mem::take(&mut *locked(&self.functions));
        drop((pending, functions));
        if let Storage::BuiltIn(session) = &self.storage {
            session.end();
        }
    }
}
