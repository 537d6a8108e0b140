//! A [`custom::Exchange`], checked. That type explains the fields.

use super::matcher::{Match, Pointer};
use super::template::Template;
use crate::api::{Error, Result, custom};
use crate::runtime::check;

pub(crate) struct Exchange {
    pub send: Template,
    pub reply: Match,
    pub data: Pointer,
    pub epoch: Pointer,
    pub head: Pointer,
    pub events: Pointer,
    pub gap: Match,
    pub no_history: Match,
    pub silence_ms: Option<u64>,
    /// Its answer can be recognised, and so is waited for.
    pub is_awaited: bool,
}

impl Exchange {
    /// `extras` are the members, beside `send` and `reply`, that make sense for this one.
    pub(super) fn new(
        name: &str,
        given: custom::Exchange,
        extras: &[&str],
        has_reply_id: bool,
    ) -> Result<Self> {
        let path = |member: &str| ["protocol.", name, ".", member].concat();
        let custom::Exchange { send, reply, data, epoch, head, events, gap, no_history, silence_ms } = given;
        let others = [("data", data.is_some()), ("silenceMs", silence_ms.is_some())];
        let in_answer = [
            ("epoch", epoch.is_some()),
            ("head", head.is_some()),
            ("events", events.is_some()),
            ("gap", !gap.is_empty()),
            ("noHistory", !no_history.is_empty()),
        ];
        let is_stray = |(member, is_set): &&(&str, bool)| *is_set && !extras.contains(member);
        if let Some((stray, _)) = others.iter().chain(&in_answer).find(is_stray) {
            return Err(Error::invalid(&path(stray), "is not a known option"));
        }
        let (send, reply) = (Template::new(path("send"), send)?, Match::new(&path("reply"), &reply)?);
        let is_awaited = reply.is_set() || has_reply_id && send.uses("id");
        if !is_awaited && in_answer.iter().any(|member| member.1) {
            let problem =
                "is required to read the answer, unless `send` has {id} and there is a protocol.replyId";
            return Err(Error::invalid(&path("reply"), problem));
        }
        Ok(Self {
            send,
            reply,
            data: Pointer::new(&path("data"), data)?,
            epoch: Pointer::new(&path("epoch"), epoch)?,
            head: Pointer::new(&path("head"), head)?,
            events: Pointer::new(&path("events"), events)?,
            gap: Match::new(&path("gap"), &gap)?,
            no_history: Match::new(&path("noHistory"), &no_history)?,
            silence_ms: silence_ms
                .map(|_| check::millis(&path("silenceMs"), silence_ms, 1, 0))
                .transpose()?,
            is_awaited,
        })
    }
}
