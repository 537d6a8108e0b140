// A small relay on loopback, for the tests and the samples. Its events have no real signatures.

use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_tungstenite::tungstenite::Message;

/// Read once, because an id under another time is another event.
static STARTED: LazyLock<u64> = LazyLock::new(|| SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs());

/// What the relay has seen.
#[derive(Default)]
pub struct Seen {
    pub open_sockets: usize,
    pub frames: Vec<Value>,
}

pub struct Relay {
    pub url: String,
    pub seen: Arc<watch::Sender<Seen>>,
}

pub fn note(index: u64) -> Value {
    json!({ "id": format!("{index:064x}"), "pubkey": "a".repeat(64), "sig": "0".repeat(128),
        "created_at": *STARTED - 100 + index, "kind": 1, "tags": [], "content": index.to_string() })
}

impl Relay {
    /// It has this many notes, and runs as long as the runtime.
    pub async fn start(notes: u64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relay = Self { url: format!("ws://{}", listener.local_addr().unwrap()), seen: Arc::default() };
        let seen = Arc::clone(&relay.seen);
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream, notes, Arc::clone(&seen)));
            }
        });
        relay
    }
}

async fn serve(stream: TcpStream, notes: u64, seen: Arc<watch::Sender<Seen>>) {
    let Ok(mut socket) = tokio_tungstenite::accept_async(stream).await else { return };
    seen.send_modify(|seen| seen.open_sockets += 1);
    while let Some(Ok(message)) = socket.next().await {
        let Ok(frame) = serde_json::from_slice::<Value>(&message.into_data()) else { continue };
        seen.send_modify(|seen| seen.frames.push(frame.clone()));
        for answer in answers(&frame, notes) {
            _ = socket.send(Message::text(answer.to_string())).await;
        }
    }
    seen.send_modify(|seen| seen.open_sockets -= 1);
}

/// It answers a custom protocol's call with the call itself.
fn answers(frame: &Value, notes: u64) -> Vec<Value> {
    match frame[0].as_str() {
        Some("REQ") => {
            let number = |name: &str, default: u64| frame[2][name].as_u64().unwrap_or(default);
            let range = number("since", 0)..=number("until", u64::MAX);
            let stored = (0..notes).rev().map(note);
            let wanted = stored.filter(|note| range.contains(&note["created_at"].as_u64().unwrap()));
            let events =
                wanted.take(number("limit", 500) as usize).map(|note| json!(["EVENT", frame[1], note]));
            events.chain([json!(["EOSE", frame[1]])]).collect()
        }
        Some("COUNT") => vec![json!(["COUNT", frame[1], { "count": notes }])],
        Some("EVENT") => vec![json!(["OK", frame[1]["id"], true, ""])],
        Some("NEG-OPEN") => vec![json!(["NOTICE", "unknown message type NEG-OPEN"])],
        None if frame["op"] != "silence" => vec![json!({ "replyTo": frame["id"], "echo": frame })],
        _ => Vec::new(),
    }
}
