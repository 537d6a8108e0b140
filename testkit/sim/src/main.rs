//! Plays fault schedules on every core: `restitch-sim <protocol> [count] [first seed]`.
//!
//! Each seed gives one schedule. A single schedule that fails is shrunk and printed.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use restitch_sim::ordered::custom::Plant;
use restitch_sim::ordered::jetstream::Jetstream;
use restitch_sim::ordered::wires::Broker;
use restitch_sim::{Batch, Fired, kind_of, never_fired, nostr, ordered};

type Search = fn(Batch) -> Result<Fired, String>;

const PROTOCOLS: [(&str, Search); 4] = [
    ("nostr", nostr::schedule::search),
    ("jetstream", ordered::search::<Jetstream>),
    ("custom", ordered::search::<Plant>),
    ("wires", ordered::search::<Broker>),
];
/// So many schedules must meet every kind of fault.
const ENOUGH: u64 = 2000;

#[derive(Default)]
struct Tally {
    fired: Fired,
    /// How many schedules broke the promise in each way.
    failures: BTreeMap<String, u64>,
}

/// Prints each failure with its seed, and plays on.
fn play(search: Search, count: u64, first_seed: u64) -> Tally {
    let (next, tally) = (AtomicU64::new(0), Mutex::new(Tally::default()));
    let work = || {
        for at in std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|at| *at < count) {
            let seed = first_seed.wrapping_add(at);
            let outcome = search(Batch { seed, cases: 1, shrinks: count == 1 });
            let mut tally = tally.lock().expect("no thread panics with the lock");
            match outcome {
                Ok(fired) => fired
                    .into_iter()
                    .for_each(|(fault, count)| *tally.fired.entry(fault).or_default() += count),
                Err(failure) => {
                    *tally.failures.entry(kind_of(&failure)).or_default() += 1;
                    let shown = failure.lines().next().filter(|_| count > 1).unwrap_or(&failure);
                    println!("seed {seed}: {shown}");
                }
            }
            if (at + 1).is_multiple_of(50_000) {
                eprintln!("{} of {count}", at + 1);
            }
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(work))));
    tally.into_inner().expect("no thread panics with the lock")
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
    let Tally { fired, failures } = play(search, count, first_seed);
    // No one wire meets every fault.
    let meets_all = count >= ENOUGH && std::env::var_os("SIM_WIRE").is_none();
    if meets_all {
        fired.iter().for_each(|(fault, count)| println!("{count:>9}  {fault}"));
    }
    let (kept, rate) =
        (count - failures.values().sum::<u64>(), count as f64 / started.elapsed().as_secs_f64());
    println!("{kept} of {count} schedules kept the promise, at {rate:.0} a second");
    if !failures.is_empty() {
        failures.iter().for_each(|(kind, count)| println!("{count:>9}  {kind}"));
        println!("To shrink and trace one: SIM_TRACE_FAILURE=1 ./x sim {protocol} 1 <seed>");
        return ExitCode::FAILURE;
    }
    let missing = never_fired(&fired);
    if meets_all && !missing.is_empty() {
        eprintln!("these faults never took effect: {}", missing.join(", "));
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
