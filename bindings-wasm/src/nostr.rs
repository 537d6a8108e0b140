//! What only the Nostr build exports.

use restitch_core::protocol::Nostr;
use wasm_bindgen::prelude::*;

use crate::{Core, values};

#[wasm_bindgen]
impl Core {
    #[wasm_bindgen(js_name = normalizeUrl)]
    pub fn normalize_url(text: &str) -> Result<String, JsValue> {
        Nostr::normalize_url(text).map_err(values::error)
    }
}
