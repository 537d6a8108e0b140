//! Live REQs. One that is open is a feed, and the subscriptions that it serves are its members.

mod audience;
mod feed;
mod feeds;
mod first_rows;
mod opener;
mod plan;

pub(super) use feeds::Feeds;
pub(super) use opener::Opener;
