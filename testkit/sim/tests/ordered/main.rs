//! The Jetstream and custom clients against model servers, on virtual time.

mod custom;
mod driver;
mod flow;
mod jetstream;
mod journal;
mod schedules;
mod store;
mod support;
mod writes;
