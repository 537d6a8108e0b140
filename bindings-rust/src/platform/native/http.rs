//! One HTTP/1.1 request on a connection of its own. It follows no redirect.

use std::io;
use std::time::Duration;

use futures_util::future::{AbortHandle, abortable, select_ok};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{HOST, HeaderName, HeaderValue, USER_AGENT};
use hyper::{Request, Response, Uri};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};

use super::tls;
use crate::BoxError;
use crate::platform::reply::HttpReply;

/// How long one of a name's addresses has before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const AGENT: &str = concat!("restitch/", env!("CARGO_PKG_VERSION"));

/// Dropping it ends the connection, unless that has been upgraded.
pub(super) struct Connection(AbortHandle);

impl Drop for Connection {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// No error quotes the URL or a header's value, since either may hold a secret.
pub(super) async fn send(
    method: &str,
    url: &str,
    headers: &[(String, String)],
    body: String,
) -> Result<(Response<Incoming>, Connection), BoxError> {
    let uri: Uri = url.parse().map_err(|cause| format!("the URL cannot be used: {cause}"))?;
    let is_secure = matches!(uri.scheme_str(), Some("wss" | "https"));
    let authority = uri.authority().ok_or("the URL has no host")?;
    let path = uri.query().map_or_else(|| uri.path().to_owned(), |query| [uri.path(), query].join("?"));
    let mut request = Request::builder().method(method).uri(path).body(Full::new(Bytes::from(body)))?;
    request.headers_mut().insert(HOST, authority.as_str().parse()?);
    request.headers_mut().insert(USER_AGENT, HeaderValue::from_static(AGENT));
    for (name, value) in headers {
        let wrong = || format!("the header {name:?} cannot be sent");
        let value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| wrong())?;
        request.headers_mut().insert(HeaderName::try_from(name).map_err(|_| wrong())?, value);
    }

    let host = authority.host().trim_matches(['[', ']']);
    let stream = connect(host, authority.port_u16().unwrap_or(if is_secure { 443 } else { 80 })).await?;
    if is_secure {
        exchange(tls::secure(host, stream).await?, request).await
    } else {
        exchange(stream, request).await
    }
}

/// The addresses race, so that one which never answers does not use up every attempt.
async fn connect(host: &str, port: u16) -> io::Result<TcpStream> {
    let attempt = |(address, place)| {
        Box::pin(async move {
            if place > 0 {
                tokio::time::sleep(HEAD_START * place).await;
            }
            TcpStream::connect(address).await
        })
    };
    let attempts: Vec<_> = lookup_host((host, port)).await?.zip(0_u32..).map(attempt).collect();
    if attempts.is_empty() {
        return Err(io::Error::other("the host has no address"));
    }
    let (stream, _) = select_ok(attempts).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<Full<Bytes>>,
) -> Result<(Response<Incoming>, Connection), BoxError> {
    let mut builder = hyper::client::conn::http1::Builder::new();
    // Some small servers know a header only in this spelling.
    let (mut sender, connection) = builder.title_case_headers(true).handshake(TokioIo::new(stream)).await?;
    let (driving, handle) = abortable(connection.with_upgrades());
    let connection = Connection(handle);
    tokio::spawn(driving);
    Ok((sender.send_request(request).await?, connection))
}

pub(super) fn headers_of(response: &Response<Incoming>) -> Vec<(String, String)> {
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    response.headers().iter().map(|(name, value)| (name.to_string(), text(value))).collect()
}

pub(super) async fn read_body(body: &mut Incoming, reply: &mut HttpReply) -> Result<(), hyper::Error> {
    while reply.wants_more()
        && let Some(frame) = body.frame().await
    {
        reply.add(frame?.data_ref().map_or(&[], |data| &data[..]));
    }
    Ok(())
}

/// An error with its causes, since hyper's own words say little.
pub(super) fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
