//! Stands for the zstd decoder in a build without it. None can be made, so the code that uses one is left out.

use super::flaw::Flaw;

pub(super) enum Inflater {}

impl Inflater {
    pub fn new(_: &[u8]) -> Result<Self, &'static str> {
        Err("needs the zstd feature")
    }

    pub fn dictionary_id(&self) -> u32 {
        match *self {}
    }

    pub fn inflate(&mut self, _: &[u8], _: usize) -> Result<Vec<u8>, Flaw> {
        match *self {}
    }
}
