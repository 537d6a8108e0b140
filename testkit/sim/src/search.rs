//! The search for a generated schedule that breaks the promise.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

/// Each kind of fault, and whether it took effect in one schedule.
pub(crate) type Effects = BTreeMap<&'static str, bool>;

/// How many schedules each kind of fault took effect in.
pub type Fired = BTreeMap<&'static str, u64>;

/// So many schedules, all drawn from one seed.
#[derive(Clone, Copy)]
pub struct Batch {
    pub seed: u64,
    pub cases: u32,
    /// A schedule that fails is made as small as it can be.
    pub shrinks: bool,
}

impl Batch {
    pub fn new(seed: u64, cases: u32) -> Self {
        Self { seed, cases, shrinks: true }
    }

    pub(crate) fn runner(self) -> TestRunner {
        TestRunner::new(Config {
            cases: self.cases,
            rng_seed: RngSeed::Fixed(self.seed),
            failure_persistence: None,
            max_shrink_iters: if self.shrinks { 3000 } else { 0 },
            max_shrink_time: 15_000,
            ..Config::default()
        })
    }
}

/// An oracle's finding without the numbers and data that differ from one schedule to the next.
pub fn kind_of(finding: &str) -> String {
    let sentence = finding.split([';', '{', '\n']).next().unwrap_or_default();
    let words =
        sentence.split(' ').filter(|word| !word.is_empty() && !word.contains(|it: char| it.is_ascii_digit()));
    words.collect::<Vec<_>>().join(" ")
}

/// Plays the batch up to its first failure, and returns that. `play` is told whether to trace.
pub(crate) fn search<S: Strategy>(
    batch: Batch,
    schedules: &S,
    play: impl Fn(&S::Value, bool) -> Result<Effects, String>,
    script: impl Fn(&S::Value) -> String,
) -> Result<Fired, String> {
    let (fired, first_kind) = (RefCell::new(Fired::new()), OnceCell::new());
    let outcome = batch.runner().run(schedules, |schedule| {
        let effects = match play(&schedule, false) {
            Ok(effects) => effects,
            // Shrinking must not trade a loss for a milder failure.
            Err(finding) if *first_kind.get_or_init(|| kind_of(&finding)) != kind_of(&finding) => {
                return Ok(());
            }
            Err(finding) => return Err(TestCaseError::fail(finding)),
        };
        for (fault, took_effect) in effects {
            *fired.borrow_mut().entry(fault).or_default() += u64::from(took_effect);
        }
        Ok(())
    });
    match outcome {
        Ok(()) => Ok(fired.into_inner()),
        Err(TestError::Fail(fault, schedule)) => {
            if std::env::var_os("SIM_TRACE_FAILURE").is_some() {
                // The failure may be a panic, and the schedule is printed all the same.
                _ = std::panic::catch_unwind(AssertUnwindSafe(|| play(&schedule, true)));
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
