//! Opens a WebSocket. hyper makes the request, because tungstenite's own handshake drops a refusal's body.

use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_PROTOCOL};
use hyper::upgrade::Upgraded;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use restitch_core::{Close, Target};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::http::{describe, headers_of, read_body, send};
use crate::platform::reply::HttpReply;

/// How long the body of a refusal may take. Its status and headers matter more.
const BODY_WAIT: Duration = Duration::from_secs(1);

pub(super) type WebSocket = WebSocketStream<TokioIo<Upgraded>>;

pub(super) fn lost(reason: impl ToString) -> Close {
    Close { code: Close::NO_CODE, reason: reason.to_string(), ..Close::default() }
}

pub(super) async fn open(target: Target, config: WebSocketConfig) -> Result<WebSocket, Close> {
    let Target { url, mut headers, protocols, .. } = target;
    let (key, offered) = (generate_key(), protocols.join(", "));
    let upgrade = [
        ("Connection", "Upgrade"),
        ("Upgrade", "websocket"),
        ("Sec-WebSocket-Version", "13"),
        ("Sec-WebSocket-Key", &key),
        ("Sec-WebSocket-Protocol", &offered),
    ];
    let given = upgrade.into_iter().filter(|(_, value)| !value.is_empty());
    headers.extend(given.map(|(name, value)| (name.to_owned(), value.to_owned())));

    let sent = send("GET", &url, &headers, String::new()).await;
    let (response, _connection) = sent.map_err(|error| lost(describe(&*error)))?;
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Err(refusal(response).await);
    }
    let accepted = derive_accept_key(key.as_bytes());
    if response.headers().get(SEC_WEBSOCKET_ACCEPT).is_none_or(|given| *given != accepted) {
        return Err(lost("the server's Sec-WebSocket-Accept is wrong"));
    }
    let chosen = response.headers().get(SEC_WEBSOCKET_PROTOCOL);
    if chosen.is_some_and(|chosen| protocols.iter().all(|offered| chosen != offered)) {
        return Err(lost("the server chose a subprotocol that was not offered"));
    }
    let upgraded = hyper::upgrade::on(response).await.map_err(|error| lost(describe(&error)))?;
    Ok(WebSocketStream::from_raw_socket(TokioIo::new(upgraded), Role::Client, Some(config)).await)
}

async fn refusal(mut response: Response<Incoming>) -> Close {
    let status = response.status().as_u16();
    let mut reply = HttpReply::new(status);
    _ = tokio::time::timeout(BODY_WAIT, read_body(response.body_mut(), &mut reply)).await;
    Close { status: Some(status), headers: headers_of(&response), ..lost(reply.excerpt()) }
}
