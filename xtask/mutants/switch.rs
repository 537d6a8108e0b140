//! Added to the copy of the core. `MUTANT` is "<body> <mutant>"; without it, bodies report that they ran.

use std::io::Write;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static REACHED: [AtomicBool; 1 << 14] = [const { AtomicBool::new(false) }; 1 << 14];

static CHOSEN: LazyLock<Option<(usize, usize)>> = LazyLock::new(|| {
    let chosen = std::env::var("MUTANT").ok()?;
    let (body, mutant) = chosen.split_once(' ')?;
    // One failure is the answer.
    std::panic::set_hook(Box::new(|_| std::process::exit(101)));
    Some((body.parse().ok()?, mutant.parse().ok()?))
});

/// The mutant to run in place of this body, or 0.
pub fn pick(body: usize) -> usize {
    match *CHOSEN {
        Some((chosen, mutant)) if chosen == body => return mutant,
        None if !REACHED[body].swap(true, Relaxed) => _ = writeln!(std::io::stderr(), "reached {body}"),
        _ => {}
    }
    0
}
