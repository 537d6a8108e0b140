//! Handshakes, refusals, large messages and HTTP requests.

use futures_util::{SinkExt, StreamExt};
use restitch::nostr::RelayLimits;
use restitch::{Credentials, Error, ErrorCode};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::Message;

use crate::{Relay, connect, drain, notes, options, soon, with_reports};

pub async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("ws://{}", listener.local_addr().unwrap());
    (listener, url)
}

/// Answers one request, and returns its head.
pub async fn answer(listener: &TcpListener, response: &str) -> String {
    accept(listener, response).await.1
}

/// Like `answer`, but keeps the connection.
pub async fn accept(listener: &TcpListener, response: &str) -> (TcpStream, String) {
    let (mut stream, mut head) = (BufReader::new(soon(listener.accept()).await.unwrap().0), String::new());
    while stream.read_line(&mut head).await.unwrap() > 2 {}
    stream.write_all(response.as_bytes()).await.unwrap();
    (stream.into_inner(), head)
}

#[tokio::test]
async fn credentials_go_with_the_handshake_and_learn_of_its_refusal() {
    let (listener, url) = listen().await;
    let (sender, mut refusals) = mpsc::unbounded_channel();
    let client = connect(options(&url).on_error(drop).credentials(move |request| {
        let refusal = request.last_close.map(|close| sender.send((close.status, close.reason)));
        async move {
            match refusal {
                None => Ok(Credentials::new().header("Authorization", "Bearer key").protocol("v1")),
                Some(_) => Err(Error::new(ErrorCode::Refused, "blocked").into()),
            }
        }
    }));
    let _notes = notes(&client);
    let response = "HTTP/1.1 401 No\r\nTransfer-Encoding: chunked\r\n\r\n7\r\nexpired\r\n0\r\n\r\n";
    let head = answer(&listener, response).await.to_lowercase();
    assert!(head.contains("authorization: bearer key\r\n") && head.contains("-protocol: v1\r\n"), "{head}");
    assert_eq!(soon(refusals.recv()).await, Some((Some(401), String::from("expired"))));
    assert_eq!(soon(client.connected()).await.unwrap_err().code, ErrorCode::Refused);
}

#[tokio::test]
async fn a_refused_upgrade_passes_on_its_headers_so_that_a_redirect_is_followed() {
    let ((listener, url), relay) = (listen().await, Relay::start(2).await);
    let mut subscription = notes(&connect(options(&url)));
    answer(&listener, &format!("HTTP/1.1 307 Go\r\nLocation: {}\r\nContent-Length: 0\r\n\r\n", relay.url))
        .await;
    assert_eq!(drain(&mut subscription).await, Ok(2));
}

#[tokio::test]
async fn a_message_over_either_bound_is_reported() {
    for bytes in [2000, 17 << 20] {
        let (listener, url) = listen().await;
        let (client, mut reports) = with_reports(options(&url).max_frame_bytes(1000));
        let _notes = notes(&client);
        let mut socket =
            tokio_tungstenite::accept_async(soon(listener.accept()).await.unwrap().0).await.unwrap();
        _ = socket.send(Message::text("x".repeat(bytes))).await;
        assert_eq!(soon(reports.recv()).await.unwrap().code, ErrorCode::FrameTooLarge, "{bytes}");
    }
}

#[tokio::test]
async fn a_relays_document_is_fetched_over_http() {
    let (listener, url) = listen().await;
    let client = connect(options(&url).limits(RelayLimits::default()).on_error(drop));
    let _notes = notes(&client);
    let mut socket = tokio_tungstenite::accept_async(soon(listener.accept()).await.unwrap().0).await.unwrap();
    socket.send(Message::Ping("there?".into())).await.unwrap();
    let head = answer(&listener, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}").await;
    assert!(head.starts_with("GET / ") && head.contains("Accept: application/nostr+json"), "{head}");
    while !soon(socket.next()).await.unwrap().unwrap().is_pong() {}
}
