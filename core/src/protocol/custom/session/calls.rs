//! The app's reads, writes and calls until they are sent. A write is sent at most once.

use super::lane::{Lane, Sent};
use super::requests::{Awaited, Caller, Purpose, outcome_unknown};
use super::socket::Socket;
use crate::api::custom::{Call, CallResult};
use crate::api::{ConnectionState, Error, ErrorCode, Named, RequestId, Response, Result};
use crate::collections::{IdSet, Table};
use crate::json::{RawJson, quote, to_json};
use crate::protocol::custom::description::{Setup, as_values};
use crate::protocol::custom::parts::Piece;
use crate::protocol::seam::Context;
use crate::runtime::{WriteId, check};
use crate::storage::stored::{custom as stored, read_body};

struct Unsent {
    caller: Caller,
    name: String,
    values: Named<RawJson>,
    timeout_ms: u64,
    /// Until when one that is not stored waits for a socket that is being replaced.
    deadline: u64,
}

impl Unsent {
    fn new(cx: &Context, setup: &Setup, caller: Caller, write: stored::Write) -> Self {
        let (stored::Write { name, id, mut values, timeout_ms }, default_ms) = (write, setup.timeout_ms);
        values.0.insert(0, ("writeId".into(), RawJson::trusted(quote(&id))));
        let timeout_ms = timeout_ms.unwrap_or(default_ms);
        Self { caller, name, values, timeout_ms, deadline: cx.after(timeout_ms) }
    }

    fn send(self, cx: &mut Context, setup: &Setup, lane: &mut Lane) {
        if setup.wire.calls.get(&self.name).is_none() {
            let error = Error::invalid(&self.name, "was stored in the outbox, and is no longer described");
            return self.caller.finish(cx, Err(error));
        }
        let topic = self.values.get("topic").map(|topic| topic.view().to_text());
        let awaited =
            Awaited::new(Purpose::Call(self.caller), &self.name, topic.as_deref(), cx.after(self.timeout_ms));
        let values: Vec<_> = as_values(&self.values).collect();
        match lane.ask(cx, setup, awaited, &values) {
            Ok(Sent::Awaited(_)) => {}
            Ok(_) => self.caller.finish(cx, Ok(None)),
            Err(error) => self.caller.finish(cx, Err(error)),
        }
    }
}

#[derive(Default)]
pub(crate) struct Calls {
    /// Those that are not in the outbox.
    direct: Vec<Unsent>,
    /// An earlier run's writes, which go before this run's.
    restored: Table<Unsent>,
    stored: Table<Unsent>,
    /// Other clients' writes, which go among this run's by their age.
    moved_in: Table<Unsent>,
    /// Stored writes go one at a time, so that a drop leaves only one outcome unknown.
    in_flight: Option<WriteId>,
    /// Stored writes whose callers are told `queued` if there is no connection.
    with_callers: IdSet,
}

fn check_connected(cx: &Context, setup: &Setup, sockets: &Table<Socket>) -> Result<()> {
    if sockets.values().any(|socket| socket.lane().is_up_or_cycling()) && !cx.is_paused() {
        return Ok(());
    }
    let state = cx.connection_state();
    let advice = if matches!(state, ConnectionState::Failed | ConnectionState::Paused) {
        "call resume()"
    } else {
        "try again"
    };
    let message = format!(
        "not connected ({}), so nothing was sent; {advice}, or pass outbox: true to a write",
        state.name()
    );
    Err(Error::new(ErrorCode::NotConnected, &message).at(&setup.server))
}

impl Calls {
    pub fn add(
        &mut self,
        cx: &mut Context,
        setup: &Setup,
        sockets: &Table<Socket>,
        request: RequestId,
        call: Call,
    ) -> Result<()> {
        let Call { name, values, options } = call;
        let (is_read, is_stored) = (check::non_empty("name", &name)? == "read", options.outbox == Some(true));
        if is_read && options.outbox.is_some() {
            return Err(Error::invalid("outbox", "is not a known option"));
        }
        let id =
            options.id.unwrap_or_else(|| format!("{:016x}{:016x}", cx.random().u64(..), cx.random().u64(..)));
        let timeout_ms = Some(check::millis("timeoutMs", options.timeout_ms, 1, setup.timeout_ms)?);
        let Some(exchange) = setup.wire.calls.get(&name) else {
            let path = if is_read || name == "write" { "protocol." } else { "protocol.calls." };
            return Err(Error::invalid(&[path, &name].concat(), "is not described"));
        };
        exchange.send.check_names(|name| {
            matches!(name, "id" | "writeId") || setup.has_value(cx, name) || values.get(name).is_some()
        })?;
        if !is_stored {
            check_connected(cx, setup, sockets)?;
        }
        let write = stored::Write { name, id, values, timeout_ms };
        let caller = match is_read {
            true => Caller::Read(request),
            false => Caller::Write(cx.add_write(request, write.id.clone(), to_json(&write), is_stored)?),
        };
        match (caller, Unsent::new(cx, setup, caller, write)) {
            (Caller::Write(id), unsent) if is_stored => self.stored.insert(id, unsent),
            (_, unsent) => self.direct.push(unsent),
        }
        cx.wake(Piece::Calls.part());
        Ok(())
    }

    pub fn adopt(&mut self, cx: &mut Context, setup: &Setup, id: WriteId) {
        let Some(write) = cx.view_write(id) else { return };
        let queue = if write.is_moved_in() { &mut self.moved_in } else { &mut self.restored };
        let read = match write.was_sent() {
            true => Err(outcome_unknown("the client stopped")),
            false => read_body(write.body()),
        };
        match read {
            Ok(write) => queue.insert(id, Unsent::new(cx, setup, Caller::Write(id), write)),
            Err(error) => cx.write(id).finish(Err(error)),
        }
        cx.wake(Piece::Calls.part());
    }

    pub fn handle_write_changed(&mut self, cx: &mut Context, id: WriteId) {
        let write = cx.view_write(id);
        if write.is_none() {
            self.take_stored(id);
        }
        self.with_callers.set(
            id,
            self.stored.contains(id) && write.is_some_and(|it| it.is_ready() && it.caller().is_some()),
        );
        cx.wake(Piece::Calls.part());
    }

    pub fn run(&mut self, cx: &mut Context, setup: &Setup, sockets: &mut Table<Socket>) {
        if self.direct.is_empty() && self.queues().iter().all(|queue| queue.is_empty()) {
            return;
        }
        let connected = check_connected(cx, setup, sockets);
        let mut lane = sockets.values_mut().map(Socket::lane_mut).find(|lane| lane.is_usable());
        for call in std::mem::take(&mut self.direct) {
            match (&mut lane, &connected) {
                _ if matches!(call.caller, Caller::Write(write) if cx.view_write(write).is_none()) => {}
                (Some(lane), _) => call.send(cx, setup, lane),
                (None, Err(error)) => call.caller.finish(cx, Err(error.clone())),
                (None, Ok(())) if cx.due("a socket for a call", call.deadline) => {
                    call.caller
                        .finish(cx, Err(Error::new(ErrorCode::Timeout, "the call was not sent in time")));
                }
                (None, Ok(())) => self.direct.push(call),
            }
        }
        if let Some(lane) = lane {
            self.send_stored(cx, setup, lane);
        }
        while connected.is_err()
            && let Some(id) = self.with_callers.pop_first()
        {
            let name = cx.view_write(id).map(|write| write.id().to_owned()).unwrap_or_default();
            cx.write(id).answer_early(Response::Called(CallResult {
                id: name,
                queued: true,
                reply: None,
                raw: None,
            }));
        }
    }

    fn queues(&self) -> [&Table<Unsent>; 3] {
        [&self.restored, &self.stored, &self.moved_in]
    }

    fn take_stored(&mut self, id: WriteId) -> Option<Unsent> {
        [&mut self.restored, &mut self.stored, &mut self.moved_in].into_iter().find_map(|it| it.remove(id))
    }

    /// One that is marked as sent stays the next, whatever has moved in since.
    fn next_stored(&self, cx: &Context) -> Option<WriteId> {
        let own = self.restored.iter().chain(self.stored.iter()).take(1);
        let ids = own.chain(self.moved_in.iter()).map(|(id, _)| id);
        ids.min_by_key(|id| cx.view_write(*id).map(|write| (!write.was_sent(), write.key())))
    }

    /// A stored write is marked as sent before it is, so that a restart does not repeat it.
    fn send_stored(&mut self, cx: &mut Context, setup: &Setup, lane: &mut Lane) {
        let is_free = self.in_flight.is_none_or(|id| cx.view_write(id).is_none());
        let Some(id) = is_free.then(|| self.next_stored(cx)).flatten() else { return };
        match cx.view_write(id).filter(|write| write.is_ready()).map(|write| write.was_sent()) {
            Some(false) if cx.has_turn_to_write() => cx.write(id).set_sent(true),
            None | Some(false) => {}
            Some(true) => {
                self.in_flight = Some(id);
                self.with_callers.remove(id);
                self.take_stored(id).into_iter().for_each(|call| call.send(cx, setup, lane));
            }
        }
    }

    pub fn cancel(&mut self, cx: &mut Context, sockets: &mut Table<Socket>, request: RequestId) {
        let caller = cx.write_of(request).map_or(Caller::Read(request), Caller::Write);
        let was_unsent = self.direct.extract_if(.., |call| call.caller == caller).count() > 0;
        let was_sent = sockets
            .values_mut()
            .any(|socket| socket.lane_mut().edit_requests(cx).abandon(Purpose::Call(caller)));
        match caller {
            Caller::Write(write) if was_sent => {
                cx.write(write).cancel(Err(outcome_unknown("the call was cancelled")))
            }
            Caller::Write(write) => cx.write(write).cancel(Err(Error::cancelled())),
            Caller::Read(_) if was_sent || was_unsent => cx.answer(request, Err(Error::cancelled())),
            Caller::Read(_) => {}
        }
    }

    /// What is in the outbox stays there.
    pub fn close(&mut self, cx: &mut Context) {
        let calls = std::mem::take(self);
        calls.direct.iter().for_each(|call| call.caller.finish(cx, Err(Error::closed())));
        calls.queues().into_iter().flat_map(Table::iter).for_each(|(id, _)| cx.write(id).set_sent(false));
    }
}
