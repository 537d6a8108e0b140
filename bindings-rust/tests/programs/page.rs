//! The Rust half of the page that Chromium runs.

#![cfg(target_family = "wasm")]

#[path = "../support/flipped.rs"]
mod flipped;

use std::rc::Rc;

use js_sys::{Function, Promise};
use restitch::nostr::{Filter, Item, Options};
use restitch::{BufferOptions, Credentials, RetryOptions, custom, protocols};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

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

/// Waits for `start`, and returns the cursors of a stream's first events.
#[wasm_bindgen]
pub async fn stream(url: String, count: usize, start: Promise) -> Result<Vec<String>, JsError> {
    let options = custom::Options::new(url, protocols::sse())
        .header("X-Name", "Zoë")
        .buffer(BufferOptions { max_items: Some(100), ..Default::default() });
    let mut all = custom::connect(options)?.subscribe_all(custom::SubscribeOptions::new())?;
    _ = JsFuture::from(start).await;
    let mut cursors = Vec::new();
    while cursors.len() < count
        && let Some(item) = all.next().await
    {
        if let custom::Item::Event(event) = item? {
            cursors.push(event.cursor().to_owned());
        }
    }
    Ok(cursors)
}

/// Sends a word through a codec, and returns what comes back.
#[wasm_bindgen]
pub async fn echo(url: String, word: String) -> Result<String, JsError> {
    let options = custom::Options::new(url, custom::Description::parse(flipped::ECHO)?);
    let client = custom::connect(options.codec(flipped::Flipped))?;
    let mut line = client.subscribe(["line"])?;
    client.connected().await?;
    client.write("line", word, Default::default()).await?;
    while let Some(item) = line.next().await {
        if let custom::Item::Event(event) = item? {
            return Ok(event.parse_as()?);
        }
    }
    Err(JsError::new("the subscription ended"))
}
