//! Binary messages, and codecs.

use futures_util::{SinkExt, StreamExt};
use restitch::custom::{CallOptions, Client, Description, Item, Options};
use restitch::{Error, ErrorCode};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::Message;

use crate::flipped::{ECHO, Flipped};
use crate::sockets::listen;
use crate::soon;

/// The server takes one socket, and sends each of its messages back as a binary one.
async fn connect(change: fn(Options) -> Options) -> (Client, mpsc::UnboundedReceiver<Error>) {
    let (listener, url) = listen().await;
    tokio::spawn(async move {
        let mut socket = tokio_tungstenite::accept_async(listener.accept().await.unwrap().0).await.unwrap();
        while let Some(Ok(message @ (Message::Text(_) | Message::Binary(_)))) = socket.next().await {
            socket.send(Message::binary(message.into_data())).await.unwrap();
        }
    });
    let (sender, reports) = mpsc::unbounded_channel();
    let options = Options::new(url, Description::parse(ECHO).unwrap());
    let client = restitch::custom::connect(change(options).on_error(move |error| _ = sender.send(error)));
    (client.unwrap(), reports)
}

/// Writes the words, and returns the word of each event and the reason of each gap.
async fn echoes(client: &Client, count: usize, words: &[&str]) -> Vec<String> {
    let line = client.subscribe(["line"]).unwrap();
    soon(client.connected()).await.unwrap();
    for word in words {
        client.write("line", word, CallOptions::default()).await.unwrap();
    }
    let heard = line.filter_map(|item| async move {
        match item.unwrap() {
            Item::Event(event) => Some(event.parse_as().unwrap()),
            Item::Gap(gap) => Some(format!("{:?}", gap.reason)),
            Item::CaughtUp(_) => None,
        }
    });
    soon(heard.take(count).collect()).await
}

#[tokio::test]
async fn json_in_a_binary_message_is_read_like_text() {
    let (client, _) = connect(|options| options).await;
    assert_eq!(echoes(&client, 1, &["é"]).await, ["é"]);
}

#[tokio::test]
async fn a_codec_translates_both_ways_and_its_error_or_panic_costs_a_gap() {
    for (word, cause) in [("unreadable", "cannot read that"), ("shocking", "will not read that")] {
        let (client, mut reports) = connect(|options| options.codec(Flipped)).await;
        let heard = echoes(&client, 4, &["twice", word, "after"]).await;
        assert_eq!(heard, ["twice", "twice", "Unreadable", "after"]);
        let error = soon(reports.recv()).await.unwrap();
        assert!(error.code == ErrorCode::BadFrame && error.message.contains(cause), "{error:?}");
    }
}

#[tokio::test]
async fn a_frame_that_a_codec_cannot_write_is_not_sent_and_the_socket_goes_on() {
    let (client, mut reports) = connect(|options| options.codec(Flipped)).await;
    soon(client.connected()).await.unwrap();
    let error = match client.write("line", "unspeakable", CallOptions::default()).await {
        Ok(_) => soon(reports.recv()).await.unwrap(),
        Err(error) => error,
    };
    assert!(error.message.contains("cannot say that"), "{error:?}");
    assert_eq!(echoes(&client, 1, &["after"]).await, ["after"]);
}
