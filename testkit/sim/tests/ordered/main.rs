//! The Jetstream and custom clients against model servers, on virtual time.

mod buffer;
mod closing;
mod consuming;
mod custom;
mod custom_connection;
mod custom_description;
mod custom_errors;
mod custom_frames;
mod custom_pressure;
mod custom_repair;
mod custom_resume;
mod custom_support;
mod custom_topics;
mod custom_writes;
mod driver;
mod flow;
mod jetstream;
mod journal;
mod outbox;
mod schedules;
mod store;
mod support;
mod writes;
