//! Runs the real engine against model servers, a model store and a model app, on virtual time.
//!
//! A [`World`] holds one client and everything around it. Its [`Server`] speaks for every host that
//! the client may dial. A test changes the world, lets time pass, and reads what the app was given.

mod app;
mod clock;
mod engine;
mod network;
pub mod nostr;
pub mod ordered;
mod puppet;
mod queue;
mod search;
mod store;
mod tabs;
mod world;

pub use app::{Asked, Consume, Delivery, Handler, Sub, Subscriber, Work};
pub use clock::{Clock, DAY, EPOCH_MS, HOUR, MINUTE, Monotonic, SECOND};
pub use engine::{Ask, Engine};
pub use network::{Answer, Codec, Dial, Network, Reach, Server, Socket};
pub use puppet::Puppet;
pub use search::{Batch, Fired, kind_of, never_fired};
pub use store::{CrashPoint, Store};
pub use tabs::{Tab, Tabs};
pub use world::{Build, Log, Pending, World};
