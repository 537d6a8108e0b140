//! All that a caller sees: options, requests, items, status, errors and the host's inputs and actions.

pub mod custom;
mod diagnosis;
mod error;
mod function;
mod host;
mod ids;
mod item;
pub mod jetstream;
mod named;
pub mod nostr;
mod options;
mod outbox;
mod parsed;
mod request;
mod sharing;
mod status;
mod time;
mod transport;

pub use diagnosis::{
    LogEntry, LogKind, Phase, SubscriptionServerStatus, SubscriptionStatus, VersionedStatus, WaitingFor,
};
pub(crate) use error::Result;
pub use error::{Error, ErrorCode};
pub use function::{Credentials, CredentialsRequest, Function, HttpRequest, LastClose};
pub use host::{Action, Answer, Call, Check, Close, HostError, Input, Reply, Signal, Target};
pub use ids::{CallId, RESULTS, Record, RequestId, SocketId, SubId, Token};
pub use item::{CaughtUp, Gap, GapReason, Item, ItemKind, Outcome, Position, Source, Step, WriteResult};
pub use named::Named;
pub use options::{
    Ack, BufferOptions, CatchUp, CloseOptions, ConnectOptions, ConsumeOptions, Keep, ResultsOptions,
    RetryOptions, Role, Start, SubscribeOptions, WatchdogOptions,
};
pub use outbox::{OutboxList, WaitingWrite};
pub use parsed::{Fields, HostFrame, KeptFrame, ParsedFrame};
pub use request::{ClientRequest, Immediate, Response};
pub use sharing::Share;
pub use status::{CatchUpStatus, ConnectionState, ServerStatus, Stats, Status};
pub use time::Now;
pub use transport::Transport;
