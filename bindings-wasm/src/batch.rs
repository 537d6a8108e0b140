//! Items as bytes, which `ts/items.ts` reads. One copy for a batch costs far less than an object for each item.

use restitch_core::Offer;

const HEADER_BYTES: usize = 40;

/// Each item is its token, its attempt, four one-byte fields, the lengths of six parts and those parts.
/// Numbers are little-endian.
pub fn encode(offers: &[Offer]) -> Vec<u8> {
    let mut batch = Vec::with_capacity(1024);
    for offer in offers {
        let (item, step) = (&*offer.item, offer.checkpoint_step());
        let parts = [
            item.id.as_bytes(),
            item.server.as_bytes(),
            item.topic.as_bytes(),
            item.cursor.as_bytes(),
            &step.bytes,
            item.payload.as_bytes(),
        ];
        let mut header = [0; HEADER_BYTES];
        header[..8].copy_from_slice(&offer.token.to_le_bytes());
        header[8..12].copy_from_slice(&offer.attempt.to_le_bytes());
        (header[12], header[13]) = (item.kind as u8, item.source as u8);
        (header[14], header[15]) = (offer.redelivered().into(), step.is_start.into());
        for (length, part) in header[16..].as_chunks_mut().0.iter_mut().zip(parts) {
            *length = (part.len() as u32).to_le_bytes();
        }
        batch.extend_from_slice(&header);
        for part in parts {
            batch.extend_from_slice(part);
        }
    }
    batch
}
