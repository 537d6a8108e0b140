//! Where a link is in its round of dialling, being open and waiting.

use super::session::Session;
use crate::api::{CallId, SocketId};

pub(super) enum Phase {
    Waiting { until: u64 },
    Asking { call: CallId, deadline: u64 },
    Dialing { socket: SocketId, deadline: u64 },
    Open(Session),
    Failed,
}

impl Phase {
    pub fn session(&self) -> Option<&Session> {
        if let Self::Open(session) = self { Some(session) } else { None }
    }

    pub fn socket(&self) -> Option<SocketId> {
        if let Self::Dialing { socket, .. } = *self {
            Some(socket)
        } else {
            self.session().map(Session::socket)
        }
    }

    /// The call for credentials that is under way.
    pub fn call(&self) -> Option<CallId> {
        if let Self::Asking { call, .. } = *self { Some(call) } else { self.session()?.call() }
    }
}
