//! Reading a stored checkpoint, and refusing one that cannot be right.

use crate::api::{Error, ErrorCode, Result};
use crate::protocol::nostr::wire::LATEST_TIME;
use crate::storage::stored::nostr as stored;

pub(crate) fn read_checkpoint(bytes: &[u8]) -> Result<stored::Checkpoint> {
    let checkpoint = stored::Checkpoint::read(bytes)?;
    let stored::Positions { relays, filters, .. } = &checkpoint.positions;
    let is_sound = relays.iter().all(|(_, position)| {
        position.histories.len() == filters.len()
            && position.cursor.last_seen.is_none_or(|time| time <= LATEST_TIME + 1)
    });
    is_sound
        .then_some(checkpoint)
        .ok_or_else(|| Error::new(ErrorCode::StoreCorrupt, "a stored cursor is damaged"))
}
