//! Nostr: a subscription goes live first, and then reads what it missed. docs/recovery.md has the rules.

mod client;
mod config;
mod counter;
mod footing;
mod intake;
mod live;
mod merger;
mod on_relay;
mod pieces;
mod progress;
mod publish;
mod query;
mod relay;
mod repair;
mod requests;
mod session;
mod subscription;
mod versions;
mod walk;
mod wire;

pub use client::Nostr;
