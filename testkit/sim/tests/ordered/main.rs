//! The Jetstream and custom clients against model servers, on virtual time.

mod buffer;
mod closing;
mod consuming;
mod custom;
mod driver;
mod flow;
mod jetstream;
mod journal;
mod outbox;
mod schedules;
mod store;
mod support;
mod writes;
