//! Why a frame could not be inflated.

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "zstd"), allow(dead_code, reason = "only the decoder finds these"))]
pub(super) enum Flaw {
    Damaged,
    TooLarge,
    OtherDictionary,
}
