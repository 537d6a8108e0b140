//! Bluesky's Jetstream: one ordered socket for each subscription. docs/recovery.md has the rules.

mod client;
mod clock;
mod compression;
mod dialer;
mod filter;
mod flaw;
mod frame;
#[cfg_attr(not(feature = "zstd"), path = "no_inflater.rs")]
mod inflater;
mod instances;
mod liveness;
mod outflow;
mod pace;
mod plan;
mod position;
mod proof;
mod reach;
mod redial;
mod repeats;
mod resyncs;
mod skim;
mod socket;
mod stream;
mod strikes;
mod trail;
mod unreadable;

pub use client::Jetstream;
