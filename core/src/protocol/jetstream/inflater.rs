//! Turns zstd frames into their bytes, in bounded memory.

use ruzstd::decoding::errors::FrameDecoderError;
use ruzstd::decoding::{BlockDecodingStrategy, Dictionary, FrameDecoder};

use super::flaw::Flaw;

/// The window that every decoder should allow, however short its frames.
const USUAL_WINDOW: usize = 8 << 20;

pub(super) struct Inflater {
    decoder: FrameDecoder,
    dictionary_id: u32,
}

impl Inflater {
    pub fn new(dictionary: &[u8]) -> Result<Self, &'static str> {
        const WRONG: &str = "is not a zstd dictionary";
        let dictionary = Dictionary::decode_dict(dictionary).map_err(|_| WRONG)?;
        let (mut decoder, dictionary_id) = (FrameDecoder::new(), dictionary.id);
        decoder.add_dict(dictionary).map_err(|_| WRONG)?;
        Ok(Self { decoder, dictionary_id })
    }

    pub fn dictionary_id(&self) -> u32 {
        self.dictionary_id
    }

    /// The result may pass the limit by one block.
    pub fn inflate(&mut self, mut frame: &[u8], most_bytes: usize) -> Result<Vec<u8>, Flaw> {
        let decoder = &mut self.decoder;
        decoder.set_max_window_size(most_bytes.max(USUAL_WINDOW) as u64);
        decoder.reset(&mut frame).map_err(|error| match error {
            FrameDecoderError::DictNotProvided { .. } => Flaw::OtherDictionary,
            FrameDecoderError::WindowSizeTooBig { .. } => Flaw::TooLarge,
            _ => Flaw::Damaged,
        })?;
        let limit = BlockDecodingStrategy::UptoBytes(most_bytes + 1);
        if !decoder.decode_blocks(&mut frame, limit).map_err(|_| Flaw::Damaged)? {
            return Err(Flaw::TooLarge);
        }
        let bytes = decoder.collect().unwrap_or_default();
        let sent_sum = decoder.get_checksum_from_data();
        let is_sound =
            frame.is_empty() && (sent_sum.is_none() || sent_sum == decoder.get_calculated_checksum());
        if is_sound { Ok(bytes) } else { Err(Flaw::Damaged) }
    }
}
