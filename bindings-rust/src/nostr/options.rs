//! The options that only Nostr has.

use restitch_core::nostr::{self, Auth};
use restitch_core::{CatchUp, Keep, Reply};

use super::{
    AuthPolicy, Event, Options, PageRequest, RelayLimits, RepairSource, ResumeOptions, Routes, Signer,
    SubscribeOptions,
};
use crate::callback::callback;
use crate::setters::strings;
use crate::{BoxError, MaybeSend, MaybeSync};

impl Options {
    /// The defaults, for these relays. The list may be empty.
    pub fn new(relays: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::of(nostr::Options { relays: Some(strings(relays)), ..Default::default() })
    }

    setters! {
        /// Whether each event's id and signature are checked.
        verify(is_on: bool) => own.verify = Some(is_on);
        /// Signs your events, and your logins to relays.
        signer(signer: Signer) => setup.functions.sign = Some(signer.0);
        /// When a relay learns the user's key.
        auth(policy: AuthPolicy) => own.auth = Some(Auth::Policy(policy));
        /// How far back a catch-up reads.
        resume(resume: ResumeOptions) => own.resume = resume;
        /// Reads the recent past again this often while connected.
        audit_ms(ms: u64) => own.audit = Some(ms);
        /// What relays allow.
        limits(limits: RelayLimits) => own.limits = limits;
        /// Where a catch-up's pages come from.
        repair_source(source: RepairSource) => own.repair.source = Some(source);
        /// The most events in one page of a catch-up.
        repair_page_size(count: u64) => own.repair.page_size = Some(count);
        /// How long one page of a catch-up may take.
        repair_timeout_ms(ms: u64) => own.repair.timeout_ms = Some(ms);
        /// Whether a catch-up uses NIP-77 where a relay has it.
        repair_reconcile(is_on: bool) => own.repair.reconcile = Some(is_on);
    }

    /// Chooses the [`AuthPolicy`] for each relay, given its URL.
    #[must_use]
    pub fn auth_with<F>(mut self, choose: impl Fn(String) -> F + MaybeSend + MaybeSync + 'static) -> Self
    where
        F: Future<Output = Result<AuthPolicy, BoxError>> + MaybeSend + 'static,
    {
        self.own.auth = Some(Auth::AskTheApp);
        self.setup.functions.auth = Some(callback(choose, |policy| Ok(Reply::AuthPolicy(Some(policy)))));
        self
    }

    /// Fetches a catch-up's pages from a source of your own.
    #[must_use]
    pub fn repair_page<F>(mut self, page: impl Fn(PageRequest) -> F + MaybeSend + MaybeSync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Event>, BoxError>> + MaybeSend + 'static,
    {
        self.own.repair.has_page = true;
        let page = callback(page, |events| Ok(Reply::Text(serde_json::to_string(&events)?)));
        self.setup.functions.nostr_page = Some(page);
        self
    }
}

impl SubscribeOptions {
    setters! {
        /// The relays to use in place of the client's.
        relays(relays: impl IntoIterator<Item = impl Into<String>>) => own.relays = Some(strings(relays));
        /// The same, each with a filter that narrows what it is asked for.
        routes(routes: Routes) => own.routes = Some(routes);
        /// How it makes up for an outage. `CatchUp::None` is refused.
        catch_up(catch_up: CatchUp) => own.catch_up = Some(catch_up);
        /// Which versions of a replaceable event the buffer keeps.
        keep(keep: Keep) => own.keep = Some(keep);
    }
}
