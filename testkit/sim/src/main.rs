//! Plays fault schedules on every core: `restitch-sim <protocol> [count] [first seed]`.

use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use restitch_sim::ordered::custom::Plant;
use restitch_sim::ordered::jetstream::Jetstream;
use restitch_sim::ordered::wires::Broker;
use restitch_sim::{Fired, never_fired, nostr, ordered};

type Search = fn(u64, u32) -> Result<Fired, String>;

const PROTOCOLS: [(&str, Search); 4] = [
    ("nostr", nostr::schedule::search),
    ("jetstream", ordered::search::<Jetstream>),
    ("custom", ordered::search::<Plant>),
    ("wires", ordered::search::<Broker>),
];
/// Each seed gives one batch, so that a failure can be found again in seconds.
const BATCH: u64 = 1000;
const MOST_FAILURES: u64 = 10;

/// Prints each failure, and returns nothing if there was one.
fn play(protocol: &str, search: Search, count: u64, first_seed: u64) -> Option<Fired> {
    let (next_batch, failures, total) = (AtomicU64::new(0), AtomicU64::new(0), Mutex::new(Fired::new()));
    let work = || {
        let batches = std::iter::repeat_with(|| next_batch.fetch_add(1, Relaxed));
        for batch in
            batches.take_while(|batch| batch * BATCH < count && failures.load(Relaxed) < MOST_FAILURES)
        {
            let seed = first_seed.wrapping_add(batch);
            match search(seed, (count - batch * BATCH).min(BATCH) as u32) {
                Ok(fired) => {
                    let mut total = total.lock().expect("no thread panics with the lock");
                    fired.into_iter().for_each(|(fault, count)| *total.entry(fault).or_default() += count);
                }
                Err(script) => {
                    failures.fetch_add(1, Relaxed);
                    println!(
                        "{script}\nTo trace it: SIM_TRACE_FAILURE=1 ./x sim {protocol} {BATCH} {seed}\n"
                    );
                }
            }
            if (batch + 1).is_multiple_of(50) {
                eprintln!("{} of {count}", (batch + 1) * BATCH);
            }
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(work))));
    total.into_inner().ok().filter(|_| failures.into_inner() == 0)
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let number = |at: usize, default| arguments.get(at).map_or(Some(default), |text| text.parse().ok());
    let chosen = PROTOCOLS.iter().find(|known| arguments.first().is_some_and(|name| name == known.0));
    let (Some(&(protocol, search)), Some(count), Some(first_seed)) =
        (chosen, number(1, 100_000), number(2, 0))
    else {
        eprintln!("usage: ./x sim <nostr|jetstream|custom|wires> [count] [first seed]");
        return ExitCode::from(2);
    };
    let started = Instant::now();
    let Some(fired) = play(protocol, search, count, first_seed) else { return ExitCode::FAILURE };
    fired.iter().for_each(|(fault, count)| println!("{count:>9}  {fault}"));
    let rate = count as f64 / started.elapsed().as_secs_f64();
    println!("{count} schedules kept the promise, at {rate:.0} a second");
    match &never_fired(&fired)[..] {
        [] => ExitCode::SUCCESS,
        // No one wire meets every fault.
        _ if std::env::var_os("SIM_WIRE").is_some() => ExitCode::SUCCESS,
        missing => {
            eprintln!("these faults never took effect: {}", missing.join(", "));
            ExitCode::FAILURE
        }
    }
}
