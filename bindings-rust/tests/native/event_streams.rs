//! Server-Sent Events, and the presets.

use std::time::Duration;

use futures_util::StreamExt;
use restitch::custom::{Client, Description, Item, Options, SubscribeOptions, Subscription};
use restitch::protocols::{centrifuge, durable_streams, graphql_ws, socket_io, sse, trpc};
use restitch::{BufferOptions, ErrorCode, RetryOptions};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::sockets::{accept, answer, listen};
use crate::soon;

const STREAM: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n";

fn options(url: &str, description: Description) -> Options {
    let retry = RetryOptions { initial_delay_ms: Some(5), max_delay_ms: Some(20), ..Default::default() };
    Options::new(url.replace("ws:", "http:"), description).retry(retry).on_error(drop)
}

fn subscribe(options: Options) -> (Client, Subscription) {
    let client = restitch::custom::connect(options).unwrap();
    let all = client.subscribe_all(SubscribeOptions::new().value("room", "hall")).unwrap();
    (client, all)
}

/// The cursor and the JSON of the next event.
async fn next_event(subscription: &mut Subscription) -> Option<restitch::Result<(String, String)>> {
    loop {
        match soon(subscription.next()).await? {
            Ok(Item::Event(event)) => return Some(Ok((event.cursor().into(), event.raw().into()))),
            Ok(Item::Gap(gap)) => panic!("{gap:?}"),
            Ok(Item::CaughtUp(_)) => {}
            Err(error) => return Some(Err(error)),
        }
    }
}

#[tokio::test]
async fn a_stream_sends_its_headers_resumes_after_its_end_and_hangs_up() {
    let (listener, url) = listen().await;
    let (_, mut all) = subscribe(options(&format!("{url}/{{room}}"), sse()).header("X-Name", "Zoë"));
    let head = answer(&listener, &format!("{STREAM}id: é\ndata: 1\n\n")).await;
    assert!(head.starts_with("GET /hall ") && head.contains("X-Name: Zoë\r\n"), "{head}");
    assert_eq!(next_event(&mut all).await, Some(Ok(("é".into(), "1".into()))));

    let (mut stream, head) = accept(&listener, &format!("{STREAM}id: f\ndata: 2\n\n")).await;
    assert!(head.contains("Last-Event-Id: é\r\n"), "{head}");
    assert_eq!(next_event(&mut all).await, Some(Ok(("f".into(), "2".into()))));
    drop(all);
    assert_eq!(soon(stream.read(&mut [0])).await.unwrap(), 0);
}

#[tokio::test]
async fn a_refusal_and_a_wrong_content_type_fail_the_subscription_and_204_ends_it() {
    let (listener, url) = listen().await;
    for (head, words) in [("403 No", "403"), ("200 OK\r\nContent-Type: text/html", "text/html")] {
        let (_, mut all) = subscribe(options(&url, sse()));
        answer(&listener, &format!("HTTP/1.1 {head}\r\nContent-Length: 2\r\n\r\nno")).await;
        let error = next_event(&mut all).await.unwrap().unwrap_err();
        assert!(error.code == ErrorCode::Refused && error.message.contains(words), "{error:?}");
    }
    let (_, mut all) = subscribe(options(&url, sse()));
    answer(&listener, "HTTP/1.1 204 Over\r\n\r\n").await;
    assert_eq!(next_event(&mut all).await, None);
}

#[tokio::test]
async fn a_slow_consumer_holds_the_server_back_and_loses_nothing() {
    let (listener, url) = listen().await;
    let buffer = BufferOptions { max_items: Some(100), ..Default::default() };
    let (client, mut all) = subscribe(options(&url, sse()).buffer(buffer));
    let (mut stream, _) = accept(&listener, STREAM).await;
    let (sender, mut sent) = tokio::sync::watch::channel(0);
    let serving = tokio::spawn(async move {
        let data = "x".repeat(16_000);
        for id in 1..=2000 {
            stream.write_all(format!("id: {id}\ndata: {data}\n\n").as_bytes()).await.unwrap();
            sender.send_replace(id);
        }
        (stream, sender)
    });
    soon(client.status_changes().any(|status| async move { status.catch_up.throttled > 0 })).await;
    while timeout(Duration::from_millis(300), sent.changed()).await.is_ok() {}
    assert!(!serving.is_finished());
    for id in 1..=2000 {
        assert_eq!(next_event(&mut all).await.unwrap().unwrap().0, id.to_string());
    }
}

#[tokio::test]
async fn connect_takes_every_preset_and_a_preset_is_data() {
    let (_silent, url) = listen().await;
    for preset in [sse(), durable_streams()] {
        restitch::custom::connect(options(&url, preset)).unwrap();
    }
    for preset in [socket_io(None), centrifuge(), trpc(), graphql_ws(None, None)] {
        let printed = Description::parse(&preset.to_string()).unwrap();
        restitch::custom::connect(Options::new(&url, printed)).unwrap();
    }
    assert_eq!(socket_io(Some("/ws")).to_value()["values"], json!({ "path": "/ws" }));
    let values = json!({ "cursorAt": "/n", "resumeWith": "after" });
    assert_eq!(graphql_ws(Some("/n"), Some("after")).to_value()["values"], values);

    let (listener, url) = listen().await;
    let mut as_text = sse().to_value();
    as_text["framing"] = json!({ "text": true });
    let (_, mut all) = subscribe(options(&url, Description::parse(&as_text.to_string()).unwrap()));
    answer(&listener, &format!("{STREAM}id: a\ndata: 1\n\n")).await;
    assert_eq!(next_event(&mut all).await, Some(Ok(("a".into(), "\"1\"".into()))));
}
