//! An engine that is asked in JSON, as a binding asks it, so that one world serves every protocol.

use std::ops::{Deref, DerefMut};

use restitch_bridge::{Bridged, connect, perform, to_json};
use restitch_core::protocol::{Custom, Jetstream, Nostr};
use restitch_core::{ClientRequest, Error, Immediate, Now, Request, RequestId, Share};

/// Reads a request's name and JSON, and makes it.
pub type Ask = fn(&mut restitch_core::Engine, Now, RequestId, &str, &str) -> Immediate;

pub struct Engine {
    engine: restitch_core::Engine,
    ask: Ask,
}

impl Engine {
    pub fn new(engine: restitch_core::Engine, ask: Ask) -> Self {
        Self { engine, ask }
    }

    fn bridged<P: Bridged>(now: Now, seed: u64, options: &str) -> Result<Self, Error> {
        let ask: Ask = |engine, now, id, name, args| {
            perform::<P, _>(name, args, |request| engine.request(now, id, request))
        };
        Ok(Self::new(connect::<P>(now, seed, options)?, ask))
    }

    pub fn nostr(now: Now, seed: u64, options: &str) -> Result<Self, Error> {
        Self::bridged::<Nostr>(now, seed, options)
    }

    pub fn jetstream(now: Now, seed: u64, options: &str) -> Result<Self, Error> {
        Self::bridged::<Jetstream>(now, seed, options)
    }

    pub fn custom(now: Now, seed: u64, options: &str) -> Result<Self, Error> {
        Self::bridged::<Custom>(now, seed, options)
    }

    /// Returns the answer's JSON, if there is an answer at once.
    pub fn request(
        &mut self,
        now: Now,
        id: RequestId,
        name: &str,
        args: &str,
    ) -> Result<Option<String>, Error> {
        Ok((self.ask)(&mut self.engine, now, id, name, args)?.as_ref().map(to_json))
    }

    pub fn share(&mut self, now: Now, id: RequestId, share: Share) -> Result<Option<String>, Error> {
        // The request is the same in every protocol.
        let request = Request::<Nostr>::Client(ClientRequest::Share(share));
        Ok(self.engine.request(now, id, request)?.as_ref().map(to_json))
    }
}

impl Deref for Engine {
    type Target = restitch_core::Engine;

    fn deref(&self) -> &Self::Target {
        &self.engine
    }
}

impl DerefMut for Engine {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.engine
    }
}
