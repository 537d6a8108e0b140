//! Bytes that cross in one copy.

use uniffi::{FfiConverter, Lift, Lower, MetadataBuffer, RustBuffer, TypeId};

/// A face sees plain bytes, exactly as for a `Vec<u8>`, which uniffi would copy a byte at a time at
/// more cost than all of the core's work on them.
pub struct Bytes(pub Vec<u8>);

// SAFETY: this reads and writes the layout of the type whose metadata it gives: a big-endian i32
// count, then the bytes.
unsafe impl<Tag> FfiConverter<Tag> for Bytes {
    type FfiType = RustBuffer;

    const TYPE_ID_META: MetadataBuffer = <Vec<u8> as TypeId<Tag>>::TYPE_ID_META;

    fn lower(bytes: Self) -> RustBuffer {
        <Self as Lower<Tag>>::lower_into_rust_buffer(bytes)
    }

    fn try_lift(buffer: RustBuffer) -> uniffi::Result<Self> {
        <Self as Lift<Tag>>::try_lift_from_rust_buffer(buffer)
    }

    fn write(Self(bytes): Self, buffer: &mut Vec<u8>) {
        let count = i32::try_from(bytes.len()).expect("a face cannot send or hold an item of 2 GiB");
        buffer.extend(count.to_be_bytes());
        buffer.extend(bytes);
    }

    fn try_read(buffer: &mut &[u8]) -> uniffi::Result<Self> {
        let count = usize::try_from(<i32 as Lift<Tag>>::try_read(buffer)?)?;
        uniffi::check_remaining(buffer, count)?;
        let (bytes, rest) = buffer.split_at(count);
        *buffer = rest;
        Ok(Self(bytes.to_vec()))
    }
}

uniffi::derive_ffi_traits!(blanket Bytes);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::UniFfiTag;

    #[test]
    fn it_has_the_layout_of_a_byte_vector() {
        for bytes in [vec![], vec![0, 255, 7], vec![9; 70_000]] {
            let (mut ours, mut theirs) = (Vec::new(), Vec::new());
            <Bytes as Lower<UniFfiTag>>::write(Bytes(bytes.clone()), &mut ours);
            <Vec<u8> as Lower<UniFfiTag>>::write(bytes.clone(), &mut theirs);
            assert_eq!(ours, theirs);
            assert_eq!(<Bytes as Lift<UniFfiTag>>::try_read(&mut &theirs[..]).unwrap().0, bytes);
            assert!(<Bytes as Lift<UniFfiTag>>::try_read(&mut &theirs[..theirs.len() - 1]).is_err());
        }
    }
}
