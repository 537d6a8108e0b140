//! The search for a generated schedule that breaks the promise.

use std::cell::RefCell;
use std::collections::BTreeMap;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

/// Each kind of fault, and whether it took effect in one schedule.
pub(crate) type Effects = BTreeMap<&'static str, bool>;

/// How many schedules each kind of fault took effect in.
pub type Fired = BTreeMap<&'static str, u64>;

pub(crate) fn runner(seed: u64, cases: u32) -> TestRunner {
    let rng_seed = RngSeed::Fixed(seed);
    let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
    TestRunner::new(Config { max_shrink_iters: 3000, max_shrink_time: 15_000, ..config })
}

/// Plays so many schedules, and returns a failure shrunk. `play` is told whether to trace.
pub(crate) fn search<S: Strategy>(
    mut runner: TestRunner,
    schedules: &S,
    play: impl Fn(&S::Value, bool) -> Result<Effects, String>,
    script: impl Fn(&S::Value) -> String,
) -> Result<Fired, String> {
    let fired = RefCell::new(Fired::new());
    let outcome = runner.run(schedules, |schedule| {
        for (fault, took_effect) in play(&schedule, false).map_err(TestCaseError::fail)? {
            *fired.borrow_mut().entry(fault).or_default() += u64::from(took_effect);
        }
        Ok(())
    });
    match outcome {
        Ok(()) => Ok(fired.into_inner()),
        Err(TestError::Fail(fault, schedule)) => {
            if std::env::var_os("SIM_TRACE_FAILURE").is_some() {
                _ = play(&schedule, true);
            }
            Err(format!("{fault}\n{}", script(&schedule)))
        }
        Err(abort) => Err(abort.to_string()),
    }
}

/// The kinds of fault that a search never got to take effect.
pub fn never_fired(fired: &Fired) -> Vec<&'static str> {
    fired.iter().filter(|(_, count)| **count == 0).map(|(fault, _)| *fault).collect()
}
