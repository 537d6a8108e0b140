//! The core's HTTP requests, on the browser's `fetch`.

use js_sys::{Promise, Uint8Array};
use restitch_core::{HostError, HttpRequest};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    AbortController, Headers, ReadableStreamDefaultReader, RequestInit, RequestRedirect, Response,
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
    read(&request).await.map_err(|thrown| failure(describe(&thrown, &request.url)))?.into_text()
}

async fn read(request: &HttpRequest) -> Result<HttpReply, JsValue> {
    let (init, headers, abort) = (RequestInit::new(), Headers::new()?, Abort(AbortController::new()?));
    request.headers.0.iter().try_for_each(|(name, value)| headers.set(name, value))?;
    init.set_method(&request.method);
    init.set_headers(&headers);
    init.set_signal(Some(&abort.0.signal()));
    // A server must not be able to point the client, or its signed header, somewhere else.
    init.set_redirect(RequestRedirect::Manual);
    if let Some(body) = &request.body {
        init.set_body(&body.into());
    }
    let response: Response = JsFuture::from(global_fetch(&request.url, &init)?).await?.unchecked_into();
    let mut reply = HttpReply::new(response.status());
    let Some(body) = response.body() else { return Ok(reply) };
    let reader: ReadableStreamDefaultReader = body.get_reader().unchecked_into();
    while reply.wants_more() {
        let read = JsFuture::from(reader.read()).await?;
        let Ok(chunk) = property(&read, "value").dyn_into::<Uint8Array>() else { break };
        reply.add(&chunk.to_vec());
    }
    Ok(reply)
}
