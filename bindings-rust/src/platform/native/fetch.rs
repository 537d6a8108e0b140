//! The core's HTTP requests, on hyper.

use restitch_core::{HostError, HttpRequest};

use super::http::{describe, read_body, send};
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
