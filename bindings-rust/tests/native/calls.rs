//! Publishes, queries, custom calls and the results of queued writes.

use std::future::pending;

use restitch::custom::{self, CallOptions, Description};
use restitch::nostr::{Event, EventTemplate, Filter, PublishOptions, QueryOptions, Signer};
use restitch::{Ack, ErrorCode};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::relay::note;
use crate::{Relay, connect, options, soon, until};

const ECHO: &str = r#"{
    "write": { "send": { "op": "write", "id": "{id}", "topic": "{topic}", "value": "{value}" }, "data": "echo" },
    "calls": { "silence": { "send": { "op": "silence", "id": "{id}", "text": "{text}" } } },
    "replyId": "replyTo",
    "event": { "when": { "type": "update" } }
}"#;

pub fn hello() -> EventTemplate {
    EventTemplate { kind: 1, content: "hello".into(), ..Default::default() }
}

pub fn signer() -> Signer {
    Signer::new(|EventTemplate { kind, created_at, tags, content }| async move {
        let created_at = created_at.ok_or("no date")?;
        Ok(Event { kind, created_at, tags, content, ..serde_json::from_value(note(99))? })
    })
}

#[tokio::test]
async fn a_template_is_signed_and_sent_and_a_signer_that_panics_is_an_error() {
    let relay = Relay::start(3).await;
    let client = connect(options(&relay.url).signer(Signer::new(|_| async { panic!("no key") })));
    soon(client.connected()).await.unwrap();
    assert!(soon(client.publish(hello())).await.unwrap_err().message.contains("no key"));
    client.set_signer(Some(signer())).unwrap();
    let sent = soon(client.publish(hello())).await.unwrap();
    assert_eq!((sent.accepted, sent.event.content.as_str()), (true, "hello"));

    let page = soon(client.query([Filter::new()], QueryOptions::default())).await.unwrap();
    assert_eq!(page.events.iter().map(|event| event.content.as_str()).collect::<Vec<_>>(), ["2", "1", "0"]);
}

#[tokio::test]
async fn dropping_a_call_cancels_it_and_the_callback_that_it_waits_for() {
    let relay = Relay::start(0).await;
    let (sender, mut signing) = mpsc::unbounded_channel();
    let stuck = Signer::new(move |_| {
        let (alive, dropped) = tokio::sync::oneshot::channel::<()>();
        sender.send(dropped).unwrap();
        async move {
            let _alive = alive;
            pending().await
        }
    });
    let client = connect(options(&relay.url).signer(stuck));
    soon(client.connected()).await.unwrap();
    let dropped = tokio::select! {
        sent = client.publish(hello()) => panic!("{sent:?}"),
        dropped = soon(signing.recv()) => dropped.unwrap(),
    };
    assert!(soon(dropped).await.is_err());
}

#[tokio::test]
async fn the_result_of_a_queued_publish_comes_through_results() {
    let relay = Relay::start(0).await;
    let client = connect(options(&relay.url).signer(signer()));
    soon(client.pause()).await.unwrap();
    let queue = PublishOptions { outbox: true, ..Default::default() };
    let sent = soon(client.publish_with(hello(), queue)).await.unwrap();
    assert!(sent.queued);

    let mut results = client.results(Ack::OnNext).unwrap();
    assert_eq!(client.results(Ack::Manual).unwrap_err().code, ErrorCode::InvalidState);
    client.resume().unwrap();
    let ended = soon(results.next()).await.unwrap().unwrap().into_inner();
    assert_eq!((ended.id, ended.result.unwrap().accepted), (sent.event.id, true));
    soon(results.close()).await.unwrap();
    let mut again = client.results(Ack::Manual).unwrap();
    drop(results);
    assert!(soon(again.next()).await.unwrap().unwrap().redelivered());
}

#[tokio::test]
async fn a_custom_write_gets_its_reply_at_once_or_from_the_outbox() {
    let relay = Relay::start(0).await;
    let client =
        custom::connect(custom::Options::new(&relay.url, Description::parse(ECHO).unwrap())).unwrap();
    let queue = CallOptions { outbox: Some(true), ..Default::default() };
    soon(client.pause()).await.unwrap();
    assert!(soon(client.write("a", 1, queue)).await.unwrap().queued);
    assert_eq!(soon(client.outbox().list()).await.unwrap()[0].values["topic"], "a");
    client.resume().unwrap();
    let ended = soon(client.results(Ack::OnNext).unwrap().next()).await.unwrap().unwrap();
    assert_eq!(ended.result.as_ref().unwrap().reply::<Value>().unwrap()["value"], 1);

    let written = soon(client.write("b", u64::MAX, CallOptions::default())).await.unwrap();
    assert_eq!(written.reply::<Value>().unwrap()["value"], u64::MAX);
    assert_eq!(written.reply::<u8>().unwrap_err().code, ErrorCode::BadFrame);

    let brief = CallOptions { timeout_ms: Some(20), ..Default::default() };
    let unanswered = soon(client.call("silence", json!({ "text": "{id}" }), brief)).await;
    assert_eq!(unanswered.unwrap_err().code, ErrorCode::OutcomeUnknown);
    until(&relay, |seen| seen.frames.iter().any(|frame| frame["text"] == "{id}")).await;
}

#[tokio::test]
async fn bad_input_names_its_field() {
    assert_eq!(Description::parse(r#"{ "evnt": {} }"#).unwrap_err().field.unwrap(), "protocol.evnt");
    let no_url = restitch::jetstream::connect(restitch::jetstream::Options::new(["nonsense"]));
    assert!(no_url.unwrap_err().field.unwrap().starts_with("urls"));
    let relay = Relay::start(0).await;
    let wrong_key = connect(options(&relay.url)).subscribe([Filter::new().authors(["x"])]);
    assert!(wrong_key.unwrap_err().field.unwrap().starts_with("filters[0].authors"));
}

#[test]
fn a_tags_name_means_the_same_with_its_hash() {
    let filter = |name| restitch::nostr::Filter::new().tag(name, ["rust"]);
    assert_eq!(filter("#t"), filter("t"));
}
