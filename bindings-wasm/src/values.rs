//! The core's values as JavaScript's. Events do not come this way, which would be too slow for them.

use restitch_core::{Error, Function, Named, Response, Target};
use serde::Serialize;
use serde_wasm_bindgen::Serializer;
use wasm_bindgen::prelude::*;

/// A plain object. The core's types hold nothing that JavaScript cannot, so this does not fail.
pub fn plain(value: &impl Serialize) -> JsValue {
    value.serialize(&Serializer::new().serialize_maps_as_objects(true)).unwrap_or(JsValue::UNDEFINED)
}

/// For a value that holds raw JSON, which only serde_json can write.
#[cfg(any(feature = "nostr", feature = "custom"))]
fn parsed(value: &impl Serialize) -> JsValue {
    #[wasm_bindgen]
    extern "C" {
        #[wasm_bindgen(js_namespace = JSON)]
        fn parse(json: &str) -> JsValue;
    }
    parse(&restitch_bridge::to_json(value))
}

/// `CoreError` in `ts/errors.ts`.
pub fn error(error: Error) -> JsValue {
    plain(&error)
}

/// `DialTarget` in `ts/types.ts`.
pub fn target(Target { url, headers, protocols, .. }: Target) -> JsValue {
    #[derive(Serialize)]
    struct DialTarget {
        url: String,
        headers: Named<String>,
        protocols: Vec<String>,
    }
    plain(&DialTarget { url, headers: Named(headers), protocols })
}

/// Headers from their names and values on alternate lines.
pub fn headers(lines: &str) -> Vec<(String, String)> {
    let mut lines = lines.split('\n').map(String::from);
    std::iter::from_fn(|| lines.next().zip(lines.next())).collect()
}

/// A function's argument. Each build leaves out the code for the other protocols' functions.
pub fn argument(function: &Function) -> JsValue {
    match function {
        Function::Credentials(request) => plain(request),
        #[cfg(feature = "nostr")]
        Function::Sign(template) => plain(template),
        #[cfg(feature = "nostr")]
        Function::Auth { relay } => JsValue::from_str(relay),
        #[cfg(feature = "nostr")]
        Function::NostrPage(request) => parsed(request),
        #[cfg(feature = "nostr")]
        Function::Fetch(request) => plain(request),
        #[cfg(feature = "custom")]
        Function::CustomPage(request) => plain(request),
        #[cfg(not(all(feature = "nostr", feature = "custom")))]
        _ => JsValue::UNDEFINED,
    }
}

/// A request's result.
pub fn response(response: &Response) -> JsValue {
    match response {
        Response::Subscribed(sub) => JsValue::from(*sub),
        Response::Stats(stats) => plain(stats),
        Response::Status(status) => plain(status),
        #[cfg(feature = "nostr")]
        Response::Published(result) => parsed(result),
        #[cfg(feature = "nostr")]
        Response::Queried(result) => parsed(result),
        #[cfg(feature = "nostr")]
        Response::Counted(result) => parsed(result),
        #[cfg(any(feature = "nostr", feature = "custom"))]
        Response::Listed(list) => parsed(list),
        Response::Found(was_found) => JsValue::from(*was_found),
        #[cfg(feature = "custom")]
        Response::Called(result) => parsed(result),
        _ => JsValue::UNDEFINED,
    }
}
