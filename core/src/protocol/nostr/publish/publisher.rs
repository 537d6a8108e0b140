//! All of a client's publishes, and each relay's queue of them.

use super::attempt::RelayNews;
use super::event::Publish;
use super::request::{Outgoing, Terms};
use super::send_queue::{SendQueue, Standing};
use crate::api::nostr::PublishStatus;
use crate::api::{Answer, CallId, Error, ErrorCode, Function, RequestId, Result, WaitingWrite};
use crate::collections::{IdSet, Index, Table, fingerprint};
use crate::protocol::nostr::pieces::Piece;
use crate::protocol::nostr::relay::{Relay, Relays};
use crate::protocol::nostr::wire::{Event, SIGN_TIMEOUT_MS, read_signed};
use crate::protocol::seam::Context;
use crate::runtime::{LinkId, WriteId};

/// A publish that waits for the signer.
struct Draft {
    call: CallId,
    deadline: u64,
    terms: Terms,
}

#[derive(Default)]
pub(crate) struct Publisher {
    drafts: Table<Draft>,
    publishes: Table<Publish>,
    by_event: Index,
    queues: Table<SendQueue>,
    /// Those in the outbox that a relay has accepted, and that no caller waits for.
    spare: IdSet,
}

fn event_key(id: &str) -> u64 {
    fingerprint(id) as u64
}

impl Publisher {
    pub fn publish(
        &mut self,
        cx: &mut Context,
        relays: &mut Relays,
        request: RequestId,
        event: Outgoing,
        terms: Terms,
    ) -> Result<()> {
        check_connected(cx, relays, &terms)?;
        self.make_room(cx)?;
        match event {
            Outgoing::Signed(event) => return self.add(cx, relays, request, event, terms),
            Outgoing::Unsigned(template) => {
                let call = cx.call(Piece::Draft(request).part(), Function::Sign(template));
                self.drafts.insert(request, Draft { call, deadline: cx.after(SIGN_TIMEOUT_MS), terms });
                Piece::Draft(request).wake(cx);
            }
        }
        Ok(())
    }

    /// Events that wait only for a dead relay must not keep new ones out.
    fn make_room(&mut self, cx: &mut Context) -> Result<()> {
        cx.check_room_for_write(self.drafts.len()).or_else(|error| {
            self.finish(cx, self.spare.first().ok_or(error)?, PublishStatus::Unreachable);
            Ok(())
        })
    }

    pub fn run_draft(&mut self, cx: &mut Context, request: RequestId) {
        if self.drafts.get(request).is_some_and(|draft| cx.due("the signer", draft.deadline)) {
            self.drop_draft(cx, request, Error::new(ErrorCode::Timeout, "the signer did not answer"));
        }
    }

    fn drop_draft(&mut self, cx: &mut Context, request: RequestId, error: Error) {
        if let Some(draft) = self.drafts.remove(request) {
            cx.abort(draft.call);
            cx.answer(request, Err(error));
            Piece::Draft(request).wake(cx);
        }
    }

    pub fn handle_signed(
        &mut self,
        cx: &mut Context,
        relays: &mut Relays,
        request: RequestId,
        answer: Answer,
    ) {
        let Some(draft) = self.drafts.remove(request) else { return };
        Piece::Draft(request).wake(cx);
        if let Err(error) =
            read_signed(answer).and_then(|event| self.add(cx, relays, request, event, draft.terms))
        {
            cx.answer(request, Err(error));
        }
    }

    fn add(
        &mut self,
        cx: &mut Context,
        relays: &mut Relays,
        request: RequestId,
        event: Event,
        terms: Terms,
    ) -> Result<()> {
        let publish = Publish::new(cx.now(), event, terms);
        let write =
            cx.add_write(request, publish.id().to_owned(), publish.body(), publish.terms().is_outbox)?;
        self.begin(cx, relays, write, publish);
        Ok(())
    }

    /// Takes on a write that an earlier run left in the outbox.
    pub fn adopt(&mut self, cx: &mut Context, relays: &mut Relays, write: WriteId) {
        match Publish::restore(cx.now(), cx.view_write(write).map_or("", |write| write.body())) {
            Ok(publish) => self.begin(cx, relays, write, publish),
            Err(error) => cx.write(write).finish(Err(error)),
        }
    }

    fn begin(&mut self, cx: &mut Context, relays: &mut Relays, write: WriteId, mut publish: Publish) {
        let known = relays.table().ids();
        publish.untried_relays().for_each(|url| _ = relays.borrow(cx, url));
        publish.begin(cx, relays.table(), &known);
        self.by_event.insert(event_key(publish.id()), write.into());
        self.publishes.insert(write, publish);
        Piece::Publish(write).wake(cx);
    }

    /// Runs one publish's timers, puts it in its relays' queues, and ends it if it is over.
    pub fn run(&mut self, cx: &mut Context, relays: &mut Relays, write: WriteId) {
        let Some(publish) = self.publishes.get_mut(write) else { return };
        let Some((is_ready, is_restored, stored_at)) =
            cx.view_write(write).map(|it| (it.is_ready(), it.is_restored(), it.stored_at()))
        else {
            return drop(self.remove(cx, write));
        };
        publish.run_timers(cx, relays.table_mut());
        if publish.is_over(cx, relays.table(), stored_at) {
            return self.finish(cx, write, PublishStatus::Unreachable);
        }
        for attempt in publish.attempts().iter().filter(|attempt| relays.table().contains(attempt.link())) {
            if !self.queues.contains(attempt.link()) {
                self.queues.insert(attempt.link(), SendQueue::default());
            }
            let standing = Standing {
                is_ready: is_ready && attempt.is_unsent(),
                is_in_flight: attempt.is_in_flight(),
                is_suspect: attempt.is_suspect(),
                is_named: publish.terms().relays.is_some() && attempt.status().is_none(),
                is_restored,
            };
            set_standing(cx, &mut self.queues, attempt.link(), write, standing);
        }
        if publish.terms().is_outbox && publish.has_news() {
            cx.write(write).note_change();
        }
        if publish.terms().is_outbox && is_ready {
            publish.leave_to_outbox(cx, relays.table(), write);
        }
        let has_caller = cx.view_write(write).is_some_and(|write| write.caller().is_some());
        self.spare.set(write, publish.is_accepted() && publish.terms().is_outbox && !has_caller);
    }

    fn remove(&mut self, cx: &mut Context, write: WriteId) -> Option<Publish> {
        let publish = self.publishes.remove(write)?;
        self.by_event.remove(event_key(publish.id()), write.into());
        self.spare.remove(write);
        for attempt in publish.attempts() {
            set_standing(cx, &mut self.queues, attempt.link(), write, Standing::default());
        }
        // Its timer ends with this last run.
        Piece::Publish(write).wake(cx);
        Some(publish)
    }

    /// `otherwise` is the status of each relay that has not answered.
    fn finish(&mut self, cx: &mut Context, write: WriteId, otherwise: PublishStatus) {
        self.remove(cx, write).inspect(|publish| cx.write(write).finish(Ok(publish.result(otherwise))));
    }

    /// Sends what waits for this relay, as far as its rate limit allows.
    pub fn send_ready(&mut self, cx: &mut Context, relay: &mut Relay) -> Option<()> {
        let (link, queue) = (relay.link(), self.queues.get_mut(relay.link()).filter(|_| relay.is_up(cx))?);
        while let Some(write) = queue.next()
            && relay.may_send(cx)
        {
            let publish = self.publishes.get_mut(write)?;
            let attempt = publish.open_attempt(link)?;
            attempt.note_sent();
            let (is_suspect, is_named) = (attempt.is_suspect(), publish.terms().relays.is_some());
            queue.set(write, Standing { is_in_flight: true, is_suspect, is_named, ..Standing::default() });
            relay.send_paced(cx, fingerprint(publish.id()), publish.frame());
            Piece::Publish(write).wake(cx);
        }
        Some(())
    }

    pub fn handle_verdict(
        &mut self,
        cx: &mut Context,
        relay: &Relay,
        id: &str,
        is_accepted: bool,
        text: &str,
    ) {
        for write in self.by_event.ids_of(event_key(id)).map(|write| write as WriteId) {
            let Some(publish) = self.publishes.get_mut(write).filter(|publish| publish.id() == id) else {
                continue;
            };
            let is_outbox = publish.terms().is_outbox;
            if let Some(attempt) = publish.open_attempt(relay.link()) {
                attempt.handle_verdict(cx, relay, is_accepted, text, is_outbox);
                Piece::Publish(write).wake(cx);
            }
        }
    }

    pub fn handle_news(&mut self, cx: &mut Context, link: LinkId, news: RelayNews) {
        for (write, publish) in self.publishes.iter_mut() {
            if publish.open_attempt(link).is_some_and(|attempt| attempt.handle_news(cx, news)) {
                Piece::Publish(write).wake(cx);
            }
        }
    }

    pub fn describe(&self, write: WriteId, entry: &mut WaitingWrite) {
        self.publishes.get(write).inspect(|publish| publish.describe(entry));
    }

    /// For when a relay has come, gone or changed its state.
    pub fn wake_all(&self, cx: &mut Context) {
        self.publishes.iter().for_each(|(write, _)| Piece::Publish(write).wake(cx));
    }

    /// Whether a call named this relay and still needs it, which keeps it connected.
    pub fn needs(&self, link: LinkId) -> bool {
        self.queues.get(link).is_some_and(SendQueue::is_named)
    }

    pub fn forget_relay(&mut self, cx: &mut Context, link: LinkId) {
        self.queues.remove(link);
        self.wake_all(cx);
    }

    pub fn cancel(&mut self, cx: &mut Context, request: RequestId) {
        self.drop_draft(cx, request, Error::cancelled());
        let Some(write) = cx.write_of(request) else { return };
        self.remove(cx, write)
            .inspect(|publish| cx.write(write).cancel(Ok(publish.result(PublishStatus::Unanswered))));
    }

    /// What is in the outbox stays there.
    pub fn close(&mut self, cx: &mut Context) {
        self.drafts.ids().into_iter().for_each(|request| self.drop_draft(cx, request, Error::closed()));
        for write in self.publishes.ids() {
            match self.publishes.get(write).is_some_and(|publish| publish.terms().is_outbox) {
                true => drop(self.remove(cx, write)),
                false => self.finish(cx, write, PublishStatus::Unanswered),
            }
        }
    }
}

fn set_standing(
    cx: &mut Context,
    queues: &mut Table<SendQueue>,
    link: LinkId,
    write: WriteId,
    standing: Standing,
) {
    let Some(queue) = queues.get_mut(link) else { return };
    let was_named = queue.is_named();
    queue.set(write, standing);
    Piece::Sends(link).wake(cx);
    if was_named && !queue.is_named() {
        Piece::Pages(link).wake(cx);
    }
}

/// A relay that only this call names is dialled for it, so only known ones can be down.
fn check_connected(cx: &Context, relays: &Relays, terms: &Terms) -> Result<()> {
    let may_work = |url: &String| relays.find(url).map_or(!cx.is_paused(), |relay| relay.is_up(cx));
    let is_connected = match &terms.relays {
        Some(urls) => urls.iter().any(may_work),
        None => relays.table().values().any(|relay| relay.is_default() && relay.is_up(cx)),
    };
    let message = "no relay is connected; await client.connected(), or pass outbox: true to send it later";
    (is_connected || terms.is_outbox)
        .then_some(())
        .ok_or_else(|| Error::new(ErrorCode::NotConnected, message))
}
