//! Short stand-ins for text.

use foldhash::HashMap;
use siphasher::sip128::SipHasher13;

/// A number for each fingerprint. Never iterated for order, which differs from run to run.
pub(crate) type Fingerprints = HashMap<u128, u64>;

/// A short stand-in for text. Fingerprints are stored, so this function must never change.
pub(crate) fn fingerprint(bytes: impl AsRef<[u8]>) -> u128 {
    SipHasher13::new().hash(bytes.as_ref()).as_u128()
}
