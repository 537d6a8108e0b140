//! The core's HTTP requests and event streams, on hyper.

use http_body_util::BodyExt;
use hyper::body::Incoming;
use restitch_core::{HostError, HttpRequest, Target};

use super::http::{Connection, describe, headers_of, read_body, send};
use crate::platform::reply::{HttpReply, failure};

pub(crate) async fn fetch(
    HttpRequest { url, method, headers, body }: HttpRequest,
) -> Result<String, HostError> {
    let sent = send(&method, &url, &headers.0, body.unwrap_or_default()).await;
    let (mut response, _connection) = sent.map_err(|error| failure(describe(&*error)))?;
    let mut reply = HttpReply::new(response.status().as_u16());
    read_body(response.body_mut(), &mut reply).await.map_err(|error| failure(describe(&error)))?;
    reply.into_text()
}

/// A response's body, which is read only when asked. Dropping it ends the request.
pub(crate) struct Body {
    incoming: Incoming,
    _connection: Connection,
}

impl Body {
    pub const CAN_PAUSE: bool = true;

    /// Returns the status and the headers, too.
    pub async fn get(target: Target) -> Result<(u16, Vec<(String, String)>, Self), String> {
        let sent = send("GET", &target.url, &target.headers, String::new()).await;
        let (response, connection) = sent.map_err(|error| describe(&*error))?;
        let (status, headers) = (response.status().as_u16(), headers_of(&response));
        Ok((status, headers, Self { incoming: response.into_body(), _connection: connection }))
    }

    /// `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, String> {
        let frame = self.incoming.frame().await.transpose().map_err(|error| describe(&error))?;
        // Only trailers are not data, and they come last.
        Ok(frame.and_then(|frame| frame.into_data().ok()).map(Vec::from))
    }
}
