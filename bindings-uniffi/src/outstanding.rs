//! What a client has begun and not yet ended, known without asking the engine.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use restitch_core::{Action, Call, CallId, RequestId, SocketId};

use crate::host::locked;
use crate::secrets::Secrets;

#[derive(Default)]
pub(crate) struct Unfinished {
    pub requests: HashSet<RequestId>,
    pub sockets: HashMap<SocketId, Secrets>,
    pub locks: HashSet<CallId>,
}

#[derive(Default)]
pub(crate) struct Outstanding(Mutex<Unfinished>);

impl Outstanding {
    pub fn expect_answer(&self, request: RequestId) {
        locked(&self.0).requests.insert(request);
    }

    pub fn answered(&self, request: RequestId) {
        locked(&self.0).requests.remove(&request);
    }

    /// Call it just before the action is performed.
    pub fn note(&self, action: &Action) {
        let unfinished = || locked(&self.0);
        match action {
            Action::Dial { socket, target } => _ = unfinished().sockets.insert(*socket, Secrets::of(target)),
            Action::Close { socket } => _ = unfinished().sockets.remove(socket),
            Action::Call { call, request: Call::Lock { .. } } => _ = unfinished().locks.insert(*call),
            Action::Abort { call } => _ = unfinished().locks.remove(call),
            Action::Done { request, .. } => self.answered(*request),
            _ => {}
        }
    }

    /// A socket's own words, without the credentials that it was dialled with.
    pub fn hide_secrets(&self, socket: SocketId, text: String) -> String {
        match locked(&self.0).sockets.get(&socket) {
            Some(secrets) => secrets.hide(text),
            None => text,
        }
    }

    pub fn take(&self) -> Unfinished {
        std::mem::take(&mut locked(&self.0))
    }
}
