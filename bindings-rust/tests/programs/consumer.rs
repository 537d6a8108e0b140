//! The Rust consumer of the scenario set. testkit/scenarios/README.md describes what it reads and writes.

use std::pin::pin;

use futures_util::StreamExt;
use restitch::{
    BoxError, BufferOptions, Client, ClientOptions, Item, RetryOptions, Store, SubscribeOptions,
    Subscription, WatchdogOptions, custom, jetstream, nostr, protocols,
};
use restitch_core::protocol::Protocol;
use serde_json::{Value, json};
use tokio::sync::watch;

fn configure<P: Protocol>(options: ClientOptions<P>, config: &Value) -> Result<ClientOptions<P>, BoxError> {
    let number = |pointer: &str| config.pointer(pointer).and_then(Value::as_u64);
    let options = options
        .retry(RetryOptions {
            initial_delay_ms: number("/retry/initialDelayMs"),
            max_delay_ms: number("/retry/maxDelayMs"),
            restart_spread_ms: number("/retry/restartSpreadMs"),
            ..Default::default()
        })
        .watchdog(WatchdogOptions {
            probe_after_ms: number("/watchdog/probeAfterMs"),
            probe_timeout_ms: number("/watchdog/probeTimeoutMs"),
            silence_ms: number("/watchdog/silenceMs"),
        })
        .buffer(BufferOptions { max_items: number("/bufferItems"), ..Default::default() });
    Ok(match config["store"].as_str() {
        Some(path) => options.store(Store::file(path)?),
        None => options,
    })
}

fn naming<P: Protocol<SubscribeOptions: Default>>(config: &Value) -> SubscribeOptions<P> {
    if config["store"].is_string() {
        SubscribeOptions::new().name("scenario")
    } else {
        SubscribeOptions::new()
    }
}

/// The value becomes true at the first line, and the channel closes when the input ends.
fn watch_input() -> watch::Receiver<bool> {
    let (sender, released) = watch::channel(false);
    std::thread::spawn(move || std::io::stdin().lines().for_each(|_| _ = sender.send(true)));
    released
}

async fn consume<P: Protocol, E>(
    client: Client<P>,
    subscription: Subscription<Item<E>>,
    config: &Value,
    index_of: fn(E) -> Option<u64>,
) -> Result<(), BoxError>
where
    E: serde::de::DeserializeOwned,
{
    let throttles =
        client.status_changes().filter(|status| std::future::ready(status.catch_up.throttled > 0));
    tokio::spawn(throttles.for_each(|_| async { println!("{}", json!({ "type": "throttled" })) }));

    let (input, mut events) = (watch_input(), 0);
    let mut running = pin!(subscription.run(|item| {
        events += u64::from(matches!(item, Item::Event(_)));
        let (is_held, mut input) = (config["holdAt"] == events, input.clone());
        async move {
            match item {
                Item::CaughtUp(_) => println!("{}", json!({ "type": "caughtUp" })),
                Item::Gap(gap) => println!("{}", json!({ "type": "gap", "reason": gap.reason })),
                Item::Event(event) => {
                    let (index, redelivered) = (index_of(event.parse()?), event.redelivered());
                    let line = json!({ "type": "event", "index": index, "redelivered": redelivered,
                        "topic": event.topic(), "cursor": event.cursor() });
                    println!("{line}");
                    if is_held {
                        input.wait_for(|is_released| *is_released).await?;
                    }
                }
            }
            Ok(())
        }
    }));
    let mut ending = input.clone();
    tokio::select! {
        result = &mut running => return Ok(result?),
        _ = ending.wait_for(|_| false) => {}
    }
    let (closed, ran) = tokio::join!(client.close(), running);
    Ok(closed.and(ran)?)
}

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<(), BoxError> {
    let config: &Value = &serde_json::from_str(&std::env::args().next_back().ok_or("no configuration")?)?;
    let url = config["url"].as_str().ok_or("no url")?;
    match config["protocol"].as_str() {
        Some("nostr") => {
            let client = nostr::connect(configure(nostr::Options::new([url]), config)?)?;
            let notes = client.subscribe_with([nostr::Filter::new().kinds([1])], naming(config))?;
            consume(client, notes, config, |event| event.content.parse().ok()).await
        }
        Some("jetstream") => {
            let client = jetstream::connect(configure(jetstream::Options::new([url]), config)?)?;
            let all = client.subscribe_with(jetstream::Filter::new(), naming(config))?;
            consume(client, all, config, |event| event.commit?.record?["index"].as_u64()).await
        }
        Some("sse") => {
            let bearer = format!("Bearer {}", config["token"].as_str().ok_or("no token")?);
            let options = custom::Options::new(url, protocols::sse()).header("Authorization", bearer);
            let client = custom::connect(configure(options, config)?)?;
            let ticks = client.subscribe_with(["tick"], naming(config))?;
            consume(client, ticks, config, |event| event["n"].as_u64()).await
        }
        Some("graphqlWs") => {
            let options = custom::Options::new(url, protocols::graphql_ws(Some("/tick/n"), Some("after")))
                .value("connectionParams", json!({ "token": config["token"] }));
            let client = custom::connect(configure(options, config)?)?;
            let query = "subscription($after: Int) { tick(after: $after) { n } }";
            let ticks = client.subscribe_with(["tick"], naming(config).value("query", query))?;
            consume(client, ticks, config, |event| event["tick"]["n"].as_u64()).await
        }
        _ => {
            let description = custom::Description::parse(&config["description"].to_string())?;
            let client = custom::connect(configure(custom::Options::new(url, description), config)?)?;
            let line = client.subscribe_with(["line"], naming(config))?;
            consume(client, line, config, |event| event["value"].as_u64()).await
        }
    }
}
