//! Which client holds each name of a store.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use restitch_core::{CallId, Error, ErrorCode};

use crate::{Result, locked};

/// One session's call for a lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Ticket {
    pub session: u64,
    pub call: CallId,
}

type Answer = Box<dyn FnOnce(Result<()>) + Send>;

#[derive(Default)]
struct State {
    held: BTreeMap<String, Ticket>,
    closing: BTreeSet<u64>,
    waiting: Vec<(String, Ticket, Answer)>,
}

impl State {
    /// Takes out the waiters that can be answered now.
    fn serve(&mut self) -> Vec<(Answer, Result<()>)> {
        let mut answers = Vec::new();
        for (name, ticket, answer) in std::mem::take(&mut self.waiting) {
            match self.held.get(&name) {
                None => {
                    self.held.insert(name, ticket);
                    answers.push((answer, Ok(())));
                }
                Some(holder) if self.closing.contains(&holder.session) => {
                    self.waiting.push((name, ticket, answer));
                }
                Some(_) => {
                    let message = format!("another client is using {name}; close it or pick another name");
                    answers.push((answer, Err(Error::new(ErrorCode::StoreLocked, &message))));
                }
            }
        }
        answers
    }

    fn release(&mut self, is_over: impl Fn(Ticket) -> bool) {
        self.held.retain(|_, holder| !is_over(*holder));
        self.waiting.retain(|(_, waiter, _)| !is_over(*waiter));
    }
}

/// A name that is in use is refused, unless its holder is closing: that is worth waiting for.
#[derive(Default)]
pub(crate) struct Names(Mutex<State>);

impl Names {
    pub fn lock(&self, name: String, ticket: Ticket, answer: Answer) {
        self.change(|state| state.waiting.push((name, ticket, answer)));
    }

    #[cfg(not(target_family = "wasm"))]
    pub fn held_by(&self, ticket: Ticket) -> Option<String> {
        locked(&self.0).held.iter().find(|(_, holder)| **holder == ticket).map(|(name, _)| name.clone())
    }

    pub fn unlock(&self, ticket: Ticket) {
        self.change(|state| state.release(|other| other == ticket));
    }

    pub fn begin_close(&self, session: u64) {
        locked(&self.0).closing.insert(session);
    }

    pub fn end(&self, session: u64) {
        self.change(|state| {
            state.release(|other| other.session == session);
            state.closing.remove(&session);
        });
    }

    /// An answer calls into a client, so it is given outside the lock.
    fn change(&self, edit: impl FnOnce(&mut State)) {
        let mut state = locked(&self.0);
        edit(&mut state);
        let answers = state.serve();
        drop(state);
        answers.into_iter().for_each(|(answer, result)| answer(result));
    }
}
