//! The frames on one socket that await an answer.

use crate::api::custom::CallResult;
use crate::api::{Error, ErrorCode, RequestId, Response, Result};
use crate::collections::{Index, Table};
use crate::json::Json;
use crate::protocol::custom::parts::ChannelId;
use crate::protocol::seam::Context;
use crate::runtime::WriteId;

/// One of the app's calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    Read(RequestId),
    Write(WriteId),
}

pub(super) fn outcome_unknown(cause: &str) -> Error {
    let what = "the write was sent and never answered, so it may have taken effect";
    Error::because(ErrorCode::OutcomeUnknown, what, cause)
}

impl Caller {
    /// Ends the call with the server's answer, if it has one to give, or with an error.
    pub fn finish(self, cx: &mut Context, reply: Result<Option<Json>>) {
        let result = |id: &str| {
            reply.map(|reply| {
                Response::Called(CallResult {
                    id: id.to_owned(),
                    queued: false,
                    reply: reply.map(Into::into),
                    raw: reply.map(|it| it.raw().to_owned()),
                })
            })
        };
        match self {
            Self::Read(request) => cx.answer(request, result("")),
            Self::Write(write) => {
                let result = result(cx.view_write(write).map_or("", |write| write.id()));
                cx.write(write).finish(result);
            }
        }
    }

    /// Ends a call that was sent and will have no answer.
    pub fn give_up(self, cx: &mut Context, cause: &Error) {
        let is_write = matches!(self, Self::Write(_));
        self.finish(cx, Err(if is_write { outcome_unknown(&cause.message) } else { cause.clone() }));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Hello,
    /// The login with a cursor for the whole connection.
    Resume,
    Reauth,
    Subscribe(ChannelId),
    Refresh(ChannelId),
    Call(Caller),
}

impl Purpose {
    /// Sorts those for topics together, and the app's calls last.
    fn key(self) -> u64 {
        let (kind, id): (u64, u32) = match self {
            Self::Hello | Self::Resume | Self::Reauth => (0, 0),
            Self::Subscribe(id) => (1, id),
            Self::Refresh(id) => (2, id),
            Self::Call(Caller::Read(id)) => (3, id),
            Self::Call(Caller::Write(id)) => (4, id),
        };
        kind << 32 | u64::from(id)
    }
}

pub(super) struct Awaited {
    pub purpose: Purpose,
    /// The name of the description's call, for a purpose that uses one.
    pub call: String,
    pub topic: Option<String>,
    pub deadline: u64,
    /// The fingerprint of its frame, if that goes through the app's codec.
    pub sent: Option<u128>,
    /// It has no answer, and waits only for the codec to throw.
    pub is_unanswered: bool,
}

impl Awaited {
    /// What the description calls its exchange.
    pub fn name(&self) -> &str {
        match self.purpose {
            Purpose::Hello => "hello",
            Purpose::Resume => "resume",
            Purpose::Reauth => "reauth",
            Purpose::Subscribe(_) => "subscribe",
            Purpose::Refresh(_) | Purpose::Call(_) => &self.call,
        }
    }

    pub fn new(purpose: Purpose, call: &str, topic: Option<&str>, deadline: u64) -> Self {
        Self {
            purpose,
            call: call.to_owned(),
            topic: topic.map(String::from),
            deadline,
            sent: None,
            is_unanswered: false,
        }
    }

    /// Ends it if it is one of the app's calls.
    pub fn give_up(&self, cx: &mut Context, cause: &Error) {
        let Purpose::Call(caller) = self.purpose else { return };
        if self.is_unanswered { caller.finish(cx, Ok(None)) } else { caller.give_up(cx, cause) }
    }
}

#[derive(Default)]
pub(super) struct Requests {
    /// By the `{id}` that each was sent with.
    awaited: Table<Awaited>,
    by_deadline: Index,
    by_purpose: Index,
}

impl Requests {
    pub fn insert(&mut self, id: u32, awaited: Awaited) {
        self.by_deadline.insert(awaited.deadline, id.into());
        self.by_purpose.insert(awaited.purpose.key(), id.into());
        self.awaited.insert(id, awaited);
    }

    pub fn remove(&mut self, id: u32) -> Option<Awaited> {
        let awaited = self.awaited.remove(id)?;
        self.by_deadline.remove(awaited.deadline, id.into());
        self.by_purpose.remove(awaited.purpose.key(), id.into());
        Some(awaited)
    }

    /// Stops waiting for the answers for a purpose. Returns whether there were any.
    pub fn abandon(&mut self, purpose: Purpose) -> bool {
        let ids: Vec<_> = self.by_purpose.ids_of(purpose.key()).collect();
        ids.iter().for_each(|id| _ = self.remove(*id as u32));
        !ids.is_empty()
    }

    /// The oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &Awaited)> {
        self.awaited.iter()
    }

    pub fn take_late(&mut self, cx: &mut Context) -> Option<Awaited> {
        let (_, id) =
            self.by_deadline.first().filter(|(deadline, _)| cx.due("the server's answer", *deadline))?;
        self.remove(id as u32)
    }

    fn has_any(&self, first: Purpose, last: Purpose) -> bool {
        self.by_purpose.starting_at(first.key(), 0).next().is_some_and(|(key, _)| key <= last.key())
    }

    pub fn has_subscribes(&self) -> bool {
        self.has_any(Purpose::Subscribe(0), Purpose::Subscribe(u32::MAX))
    }

    pub fn has_subscribes_or_refreshes(&self) -> bool {
        self.has_any(Purpose::Subscribe(0), Purpose::Refresh(u32::MAX))
    }

    pub fn has_calls(&self) -> bool {
        self.has_any(Purpose::Call(Caller::Read(0)), Purpose::Call(Caller::Write(u32::MAX)))
    }
}
