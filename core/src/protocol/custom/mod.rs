//! A protocol that the app describes as data. docs/custom.md is the reference, and docs/recovery.md has the rules.

mod client;
mod description;
mod parts;
mod recovery;
mod secrets;
mod session;

pub use client::Custom;
