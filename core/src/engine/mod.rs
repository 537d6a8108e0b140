//! The state machine: it routes each input to its owner, and runs whoever that has woken.

mod client;
mod commits;
mod diagnosis;
mod holders;
mod listing;
mod names;
mod request;
mod sockets;
mod status;
mod timers;

pub use client::Engine;
pub use request::Request;
