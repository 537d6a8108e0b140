//! Fails if the core's modules import each other in a circle, or against the order of the layers.

mod modules;
mod resolve;
mod rules;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::process::ExitCode;

/// From the top down. A module may import those of its own layer and of any below.
const LAYERS: &[&[&str]] = &[
    &["driver"],
    &["engine"],
    &["protocol", "sharing"],
    &["outbox", "delivery", "resume", "connection"],
    &["storage"],
    &["runtime"],
    &["api"],
    &["json", "collections"],
];

fn main() -> ExitCode {
    let [_, folder] = &std::env::args().collect::<Vec<_>>()[..] else {
        eprintln!("usage: check-imports <the folder of lib.rs>");
        return ExitCode::from(2);
    };
    let read = |file: &str| std::fs::read_to_string(Path::new(folder).join(file)).ok();
    let faults = match modules::load(&read) {
        Ok(modules) => rules::faults(&modules, LAYERS),
        Err(unreadable) => vec![unreadable],
    };
    for fault in &faults {
        eprintln!("{folder}: {fault}\n");
    }
    if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
