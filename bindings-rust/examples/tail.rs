//! Prints the notes of some relays, one JSON event a line, across any outage.
//!
//! cargo run --example tail -- wss://relay.example

use std::process::ExitCode;

use restitch::nostr::{Filter, Item, Options};

async fn tail(relays: Vec<String>) -> restitch::Result<()> {
    let client = restitch::nostr::connect(Options::new(relays))?;
    let mut notes = client.subscribe([Filter::new().kinds([1]).limit(20)])?;
    while let Some(item) = notes.next().await {
        match item? {
            Item::Event(event) => println!("{}", event.raw()),
            Item::Gap(gap) => eprintln!("may be missing: {:?} to {:?}", gap.from, gap.to),
            Item::CaughtUp(_) => eprintln!("caught up"),
        }
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let relays: Vec<String> = std::env::args().skip(1).collect();
    if relays.is_empty() {
        eprintln!("usage: tail <relay>...");
        return ExitCode::from(2);
    }
    match tail(relays).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
