//! The Nostr client against model relays, on virtual time.

mod auth;
mod bad_input;
mod connection;
mod cursor;
mod flow;
mod limits;
mod paging;
mod publish;
mod query;
mod reconcile;
mod relays;
mod repair_dedupe;
mod repair_failure;
mod repair_http;
mod repair_limit;
mod repair_nip77;
mod repair_resume;
mod repair_support;
mod repair_turns;
mod repair_walk;
mod schedules;
mod sharing;
mod storage;
mod support;
mod versions;
