//! The sockets and locks that a client must give back after a panic, known without asking the engine.

use std::collections::HashSet;
use std::sync::Mutex;

use restitch_core::{Action, Call, CallId, SocketId};

use crate::host::locked;

#[derive(Default)]
pub(crate) struct Unfinished {
    pub sockets: HashSet<SocketId>,
    pub locks: HashSet<CallId>,
}

#[derive(Default)]
pub(crate) struct Outstanding(Mutex<Unfinished>);

impl Outstanding {
    /// Call it just before the action is performed.
    pub fn note(&self, action: &Action) {
        let unfinished = || locked(&self.0);
        match action {
            Action::Dial { socket, .. } => _ = unfinished().sockets.insert(*socket),
            Action::Close { socket } => _ = unfinished().sockets.remove(socket),
            Action::Call { call, request: Call::Lock { .. } } => _ = unfinished().locks.insert(*call),
            Action::Abort { call } => _ = unfinished().locks.remove(call),
            _ => {}
        }
    }

    pub fn take(&self) -> Unfinished {
        std::mem::take(&mut locked(&self.0))
    }
}
