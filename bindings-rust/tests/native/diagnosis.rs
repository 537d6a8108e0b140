//! A subscription's status, and the log.

use std::sync::{Arc, Mutex};

use futures_util::{SinkExt, StreamExt};
use restitch::nostr::{Event, Signer, Subscription};
use restitch::{BoxError, Credentials, ErrorCode, LogKind, Phase, SubscriptionStatus, WaitingFor};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_tungstenite::tungstenite::Message;

use crate::{Relay, connect, drain, named, notes, options, soon};

const TOKEN: &str = "s3cr3t-t0ken";

/// A relay that answers each REQ with the frames that `answer` makes of its id.
async fn answering(answer: fn(&Value) -> Vec<Value>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("ws://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let mut socket = tokio_tungstenite::accept_async(listener.accept().await.unwrap().0).await.unwrap();
        while let Some(Ok(message)) = socket.next().await {
            let frame: Value = serde_json::from_slice(&message.into_data()).unwrap_or_default();
            for answer in if frame[0] == "REQ" { answer(&frame[1]) } else { Vec::new() } {
                _ = socket.send(Message::text(answer.to_string())).await;
            }
        }
    });
    url
}

async fn first_status(sub: &Subscription, test: impl Fn(&SubscriptionStatus) -> bool) -> SubscriptionStatus {
    let mut matching = sub.status_changes().filter(|status| std::future::ready(test(status)));
    soon(matching.next()).await.expect("it closed first")
}

#[tokio::test]
async fn the_status_tells_four_kinds_of_quiet_relay_apart() {
    let dead = format!("ws://{}", TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap());
    let silent = answering(|_| Vec::new()).await;
    let refusing = answering(|id| vec![json!(["CLOSED", id, "blocked: not for you"])]).await;
    let asking =
        answering(|id| vec![json!(["AUTH", "c"]), json!(["CLOSED", id, "auth-required: who?"])]).await;
    let cases = [
        (dead, Phase::Connecting, Some(WaitingFor::Dial), Some(ErrorCode::ConnectionLost)),
        (silent, Phase::Subscribing, Some(WaitingFor::Answer), None),
        (refusing, Phase::Failed, None, Some(ErrorCode::Refused)),
        (asking, Phase::Subscribing, Some(WaitingFor::Auth), None),
    ];
    for (url, phase, waiting_for, code) in cases {
        let prompt = |_| std::future::pending::<Result<Event, BoxError>>();
        let sub = notes(&connect(options(&url).signer(Signer::new(prompt)).on_error(drop)));
        let status = first_status(&sub, |it| {
            (it.phase, it.waiting_for, it.last_error.as_ref().map(|it| it.code)) == (phase, waiting_for, code)
        });
        let server = status.await.servers.remove(0);
        assert_eq!((server.url, server.phase, server.waiting_for), (url, phase, waiting_for));
    }
}

#[tokio::test]
async fn a_refusal_outlasts_the_close_and_shows_no_token() {
    let url = answering(|id| vec![json!(["CLOSED", id, format!("blocked: {TOKEN} has expired")])]).await;
    let mut sub = notes(&connect(options(&format!("{url}/?token={TOKEN}"))));
    let error = drain(&mut sub).await.unwrap_err();
    let status = sub.status();
    assert_eq!((status.phase, status.last_error.as_ref()), (Phase::Failed, Some(&error)));
    assert_eq!(status.servers[0].url, format!("{url}/?token=[hidden]"));
    assert!(error.message.ends_with("blocked: [hidden] has expired"), "{error}");
}

#[tokio::test]
async fn the_log_tells_of_each_step_and_holds_no_token() {
    let (relay, entries) = (Relay::start(3).await, Arc::new(Mutex::new(Vec::new())));
    let seen = Arc::clone(&entries);
    let client = connect(
        options(&format!("{}/?key={TOKEN}", relay.url))
            .credentials(|_| async { Ok(Credentials::new().header("Authorization", TOKEN)) })
            .log(move |entry| seen.lock().unwrap().push(entry)),
    );
    let mut sub = named(&client);
    assert_eq!(drain(&mut sub).await.unwrap(), 3);
    assert_eq!(sub.status().phase, Phase::Live);
    soon(client.close()).await.unwrap();
    assert_eq!(sub.status().phase, Phase::Closed);

    let entries = entries.lock().unwrap();
    for kind in
        [LogKind::Dial, LogKind::Open, LogKind::Request, LogKind::Page, LogKind::Commit, LogKind::Close]
    {
        assert!(entries.iter().any(|entry| entry.kind == kind), "no {kind:?}");
    }
    assert!(!format!("{entries:?}").contains(TOKEN));
}
