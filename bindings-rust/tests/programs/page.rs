//! The Rust half of the page that Chromium runs.

#![cfg(target_family = "wasm")]

use std::rc::Rc;

use js_sys::Function;
use restitch::nostr::{Filter, Item, Options};
use restitch::{Credentials, RetryOptions};
use wasm_bindgen::prelude::*;

/// Tells `report` of each item: an event's id, `gap` or `caughtUp`.
#[wasm_bindgen]
pub async fn follow(relay: String, report: Function) -> Result<(), JsError> {
    // An `Rc` shows that a page's callbacks need not be `Send`.
    let url = Rc::new(relay.clone());
    let options = Options::new([relay])
        .retry(RetryOptions { initial_delay_ms: Some(50), max_delay_ms: Some(200), ..Default::default() })
        .credentials(move |_| {
            let url = Rc::clone(&url);
            async move { Ok(Credentials::new().url(url.as_str())) }
        });
    let client = restitch::nostr::connect(options)?;
    let mut notes = client.subscribe([Filter::new().kinds([1])])?;
    while let Some(item) = notes.next().await {
        let line = match item? {
            Item::Event(event) => event.parse()?.id,
            Item::Gap(_) => String::from("gap"),
            Item::CaughtUp(_) => String::from("caughtUp"),
        };
        if report.call1(&JsValue::NULL, &line.into()).is_err() {
            break;
        }
    }
    Ok(client.close().await?)
}
