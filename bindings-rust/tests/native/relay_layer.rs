//! Routes, counts and the list of the outbox.

use futures_util::StreamExt;
use restitch::ErrorCode;
use restitch::nostr::{
    CountOptions, Filter, PublishOptions, QueryOptions, SubscribeOptions, UpdateOptions, normalize_url,
    routes,
};

use crate::calls::{hello, signer};
use crate::{Relay, connect, options, soon};

fn by(digit: &str) -> Filter {
    Filter::new().authors([digit.repeat(64)])
}

/// Waits for the relay's first REQ, and returns its authors.
async fn asked(relay: &Relay) -> serde_json::Value {
    let mut seen = relay.seen.subscribe();
    let seen = soon(seen.wait_for(|seen| !seen.frames.is_empty())).await.unwrap();
    seen.frames[0][2]["authors"].clone()
}

#[tokio::test]
async fn each_relay_is_asked_for_its_own_route() {
    let (one, two) = (Relay::start(2).await, Relay::start(2).await);
    let client = connect(options(&one.url));
    let first = SubscribeOptions::new().routes(routes([(&one.url, by("a"))]));
    let feed = client.subscribe_with([Filter::new()], first).unwrap();
    let both = Some(routes([(&one.url, by("a")), (&two.url, by("b"))]));
    feed.update_with([Filter::new()], UpdateOptions { routes: both.clone(), relays: None }).unwrap();
    assert_eq!(asked(&one).await, serde_json::json!(["a".repeat(64)]));
    assert_eq!(asked(&two).await, serde_json::json!(["b".repeat(64)]));

    let page = soon(client.query([Filter::new()], QueryOptions { routes: both, ..Default::default() }))
        .await
        .unwrap();
    assert_eq!((page.events.len(), &page.seen_on[&page.events[0].id][..]), (2, &[one.url.clone()][..]));
}

#[tokio::test]
async fn a_count_has_the_relays_answer_and_a_url_is_normalised() {
    let relay = Relay::start(7).await;
    let result =
        soon(connect(options(&relay.url)).count([Filter::new()], CountOptions::default())).await.unwrap();
    assert_eq!((result.count, result.relays[0].count), (Some(7), Some(7)));
    assert_eq!(normalize_url("WSS://Relay.Example/").unwrap(), "wss://relay.example");
    assert_eq!(normalize_url("ftp://relay.example").unwrap_err().code, ErrorCode::InvalidArgument);
}

#[tokio::test]
async fn a_queued_post_is_listed_watched_cancelled_and_awaited() {
    let relay = Relay::start(0).await;
    let client = connect(options(&relay.url).signer(signer()));
    let (outbox, queue) = (client.outbox(), PublishOptions { outbox: true, ..Default::default() });
    soon(client.pause()).await.unwrap();
    let event = soon(client.publish_with(hello(), queue.clone())).await.unwrap().event;
    let mut lists = outbox.watch();
    assert_eq!(soon(lists.next()).await.unwrap().unwrap()[0].event, event);
    assert!(soon(outbox.cancel(&event.id)).await.unwrap());
    assert_eq!(soon(lists.next()).await.unwrap().unwrap(), []);

    soon(client.publish_with(hello(), queue)).await.unwrap();
    client.resume().unwrap();
    assert!(soon(outbox.result(&event.id)).await.unwrap().accepted);
    soon(client.close()).await.unwrap();
    assert!(soon(lists.next()).await.is_none());
}
