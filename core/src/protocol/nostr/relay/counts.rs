//! The COUNT requests that one connection has open, and what has come for each.

use crate::collections::Table;
use crate::protocol::nostr::wire::ReqId;

#[derive(Clone)]
pub(crate) enum CountReply {
    Awaited,
    /// A notice came at this time, which is how a relay without NIP-45 answers. Others chat, and still count.
    Noticed(String, u64),
    Closed(String),
    Counted {
        count: u64,
        is_approximate: bool,
    },
}

#[derive(Default)]
pub(crate) struct Counts {
    open: Table<CountReply>,
    /// The words with which it has shown that it lacks NIP-45.
    lack: Option<String>,
}

impl Counts {
    pub fn add(&mut self, id: ReqId) {
        self.open.insert(id, CountReply::Awaited);
    }

    /// `None` if the connection has gone since.
    pub fn get(&self, id: ReqId) -> Option<&CountReply> {
        self.open.get(id)
    }

    pub fn remove(&mut self, id: ReqId) {
        self.open.remove(id);
    }

    /// Returns whether the request is one of these.
    pub fn note_reply(&mut self, id: ReqId, reply: CountReply) -> bool {
        self.open.get_mut(id).map(|own| *own = reply).is_some()
    }

    /// Returns whether it may be the answer to one of these.
    pub fn note_notice(&mut self, text: &str, at: u64) -> bool {
        let awaited = self.open.values_mut().filter(|reply| matches!(reply, CountReply::Awaited));
        awaited.for_each(|reply| *reply = CountReply::Noticed(text.to_owned(), at));
        !self.open.is_empty()
    }

    pub fn lack(&self) -> Option<&String> {
        self.lack.as_ref()
    }

    pub fn set_lack(&mut self, words: &str) {
        self.lack = Some(words.to_owned());
    }
}
