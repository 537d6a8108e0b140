//! A client's relays: its own, and those that a subscription or a publish names.

use super::connection::Relay;
use crate::collections::Table;
use crate::protocol::nostr::config::Config;
use crate::protocol::nostr::pieces::wake_relay;
use crate::protocol::seam::Context;
use crate::runtime::LinkId;

pub(crate) struct Relays {
    table: Table<Relay>,
    config: Config,
    has_signer: bool,
}

impl Relays {
    pub fn new(config: Config, has_signer: bool) -> Self {
        Self { table: Table::default(), config, has_signer }
    }

    pub fn config(&self) -> Config {
        self.config
    }

    pub fn has_signer(&self) -> bool {
        self.has_signer
    }

    pub fn table(&self) -> &Table<Relay> {
        &self.table
    }

    pub fn table_mut(&mut self) -> &mut Table<Relay> {
        &mut self.table
    }

    pub fn find(&self, url: &str) -> Option<&Relay> {
        self.table.values().find(|relay| **relay.url() == *url)
    }

    /// Connects to the relay, unless it is in use already.
    pub fn ensure(&mut self, cx: &mut Context, url: &str) -> LinkId {
        self.find(url).map(Relay::link).unwrap_or_else(|| {
            let relay = Relay::new(cx, url.into(), self.config, self.has_signer);
            let link = relay.link();
            self.table.insert(link, relay);
            wake_relay(cx, link);
            link
        })
    }

    /// The same for one call. The relay is kept for a while, since another call is likely to follow.
    pub fn borrow(&mut self, cx: &mut Context, url: &str) -> LinkId {
        let link = self.ensure(cx, url);
        self.table.get_mut(link).into_iter().for_each(|relay| relay.keep_for_a_while(cx.now()));
        link
    }

    pub fn replace_signer(&mut self, cx: &mut Context, has_signer: bool) {
        self.has_signer = has_signer;
        self.table.values_mut().for_each(|relay| relay.auth_mut().replace_signer(cx, has_signer));
    }
}
