//! The core's HTTP requests and event streams, on the browser's `fetch`.

use js_sys::{Array, Promise, Uint8Array};
use restitch_core::{HostError, HttpRequest, Target};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    AbortController, Headers, ReadableStreamDefaultReader, RequestCache, RequestInit, RequestRedirect,
    Response,
};

use super::{describe, property};
use crate::platform::reply::{HttpReply, failure};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_name = fetch)]
    fn global_fetch(url: &str, init: &RequestInit) -> Result<Promise, JsValue>;
}

/// Dropping it ends the request.
struct Abort(AbortController);

impl Drop for Abort {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub(crate) async fn fetch(request: HttpRequest) -> Result<String, HostError> {
    let init = RequestInit::new();
    init.set_method(&request.method);
    // A server must not be able to point the client, or its signed header, somewhere else.
    init.set_redirect(RequestRedirect::Manual);
    if let Some(body) = &request.body {
        init.set_body(&body.into());
    }
    let sent = send(&request.url, &request.headers.0, init).await;
    let (response, mut body) = sent.map_err(|thrown| failure(describe(&thrown, &request.url)))?;
    let mut reply = HttpReply::new(response.status());
    while reply.wants_more()
        && let Some(chunk) = body.next().await.map_err(failure)?
    {
        reply.add(&chunk);
    }
    reply.into_text()
}

async fn send(
    url: &str,
    headers: &[(String, String)],
    init: RequestInit,
) -> Result<(Response, Body), JsValue> {
    let (fields, abort) = (Headers::new()?, Abort(AbortController::new()?));
    for (name, value) in headers {
        // `fetch` sends each character as one byte, and the wire takes UTF-8.
        fields.set(name, &value.bytes().map(char::from).collect::<String>())?;
    }
    init.set_headers(&fields);
    init.set_signal(Some(&abort.0.signal()));
    let response: Response = JsFuture::from(global_fetch(url, &init)?).await?.unchecked_into();
    let reader = response.body().map(|body| body.get_reader().unchecked_into());
    Ok((response, Body { reader, url: url.to_owned(), _abort: abort }))
}

/// A response's body, which is read only when asked. Dropping it ends the request.
pub(crate) struct Body {
    reader: Option<ReadableStreamDefaultReader>,
    url: String,
    _abort: Abort,
}

impl Body {
    /// A browser may go on downloading, into memory, while no one reads.
    pub const CAN_PAUSE: bool = false;

    /// Returns the status and the headers, too.
    pub async fn get(target: Target) -> Result<(u16, Vec<(String, String)>, Self), String> {
        let init = RequestInit::new();
        init.set_cache(RequestCache::NoStore);
        // A browser hides where a redirect leads, so the core could not follow it.
        init.set_redirect(RequestRedirect::Follow);
        let sent = send(&target.url, &target.headers, init).await;
        let (response, body) = sent.map_err(|thrown| describe(&thrown, &target.url))?;
        let header = |pair: JsValue| {
            let pair: Array = pair.unchecked_into();
            pair.get(0).as_string().zip(pair.get(1).as_string())
        };
        let headers = Array::from(&response.headers()).iter().filter_map(header).collect();
        Ok((response.status(), headers, body))
    }

    /// `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, String> {
        let Some(reader) = &self.reader else { return Ok(None) };
        let read = JsFuture::from(reader.read()).await.map_err(|thrown| describe(&thrown, &self.url))?;
        Ok(property(&read, "value").dyn_into::<Uint8Array>().ok().map(|chunk| chunk.to_vec()))
    }
}
