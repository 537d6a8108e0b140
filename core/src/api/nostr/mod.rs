//! The options, filters and calls of a Nostr client. `None` means the default.

mod calls;
mod filter;
mod options;

pub use calls::{
    Before, Call, CountOptions, CountResult, CountStatus, EventTemplate, PageRequest, Post, PublishOptions,
    PublishResult, PublishStatus, QueryOptions, QueryResult, RelayCount, RelayResult, UpdateOptions,
};
pub use filter::Filter;
pub use options::{
    Auth, AuthPolicy, Backdating, Options, RelayLimits, RepairOptions, RepairSource, ResumeOptions,
    SubscribeOptions,
};
