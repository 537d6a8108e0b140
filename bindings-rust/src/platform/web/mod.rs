//! The platform in a page or a worker.

pub(super) mod bounds;
mod device;
pub(super) mod fetch;
mod listener;
pub(super) mod runtime;
pub(super) mod socket;

pub(crate) use device::watch_device;
use js_sys::Reflect;
use wasm_bindgen::JsValue;

/// A property, or `undefined` if the object is missing too.
fn property(object: &JsValue, name: &str) -> JsValue {
    Reflect::get(object, &name.into()).unwrap_or_default()
}

/// The words of something that JavaScript threw, less the URL, which may hold a token.
fn describe(thrown: &JsValue, url: &str) -> String {
    let message = property(thrown, "message").as_string().or_else(|| thrown.as_string());
    message.unwrap_or_default().replace(url, "the server")
}
