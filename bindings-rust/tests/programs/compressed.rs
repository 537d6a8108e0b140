//! Prints the JSON of the first events of a compressed stream: `compressed <url> <count>`.

use restitch::jetstream::{Filter, Item, Options, Zstd};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().collect();
    let client = restitch::jetstream::connect(Options::new([&arguments[1]]).compression(Zstd::default()))?;
    let (mut all, mut left) = (client.subscribe(Filter::new().cursor(0))?, arguments[2].parse::<u32>()?);
    while left > 0
        && let Some(item) = all.next().await
    {
        if let Item::Event(event) = item? {
            println!("{}", event.raw());
            left -= 1;
        }
    }
    Ok(())
}
