//! Items as bytes. One copy for a batch costs a face far less than a record for each item.
//!
//! Each item is a header and six parts. Numbers are little-endian.
//!
//! | Offset | Holds |
//! |---|---|
//! | 0 | The token, as an i64 |
//! | 8 | The attempt, as a u32 |
//! | 12 | 0 for an event. Any other item has the next of the batch's records as its body |
//! | 13 | The source: initial, live, replay, refresh or journal, from 0 |
//! | 14 | 1 if it is redelivered |
//! | 15 | 1 if its checkpoint needs no step of an earlier item |
//! | 16 | Six u32 lengths: of the id, server, topic, cursor, checkpoint step and JSON, which follow |

use restitch_core::{ItemKind, Offer};

use crate::bytes::Bytes;

const HEADER_BYTES: usize = 40;
/// About what an item's labels and checkpoint step take.
const LABEL_BYTES: usize = 160;

pub(crate) fn encode(offers: &[Offer]) -> Bytes {
    let size = offers.iter().map(|offer| HEADER_BYTES + LABEL_BYTES + offer.item.payload.len()).sum();
    let mut batch = Vec::with_capacity(size);
    for offer in offers {
        let (item, step) = (&*offer.item, offer.checkpoint_step());
        let json = if item.kind == ItemKind::Event { item.payload.as_str() } else { "" };
        let [id, server, topic, cursor, json] =
            [&item.id, &*item.server, &item.topic, &item.cursor, json].map(str::as_bytes);
        let parts = [id, server, topic, cursor, &step.bytes, json];
        batch.extend(offer.token.to_le_bytes());
        batch.extend(offer.attempt.to_le_bytes());
        batch.extend([item.kind as u8, item.source as u8, offer.redelivered().into(), step.is_start.into()]);
        parts.iter().for_each(|part| batch.extend((part.len() as u32).to_le_bytes()));
        parts.iter().for_each(|part| batch.extend_from_slice(part));
    }
    Bytes(batch)
}
