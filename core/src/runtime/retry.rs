//! How long to wait before trying again.

use fastrand::Rng;

use super::check::{decimal, millis, within};
use crate::api::{Result, RetryOptions};

/// [`RetryOptions`], checked and with the defaults filled in.
#[derive(Clone, Copy)]
pub(crate) struct RetryPolicy {
    initial_delay_ms: u64,
    multiplier: f64,
    max_delay_ms: u64,
    jitter: f64,
    max_attempts: Option<u64>,
    restart_spread_ms: u64,
    stable_after_ms: u64,
    seed: Option<u64>,
}

impl RetryPolicy {
    pub fn new(options: &RetryOptions) -> Result<Self> {
        let initial_delay_ms = millis("retry.initialDelayMs", options.initial_delay_ms, 1, 1000)?;
        Ok(Self {
            initial_delay_ms,
            multiplier: decimal("retry.multiplier", options.multiplier.unwrap_or(2.0), 1, 100)?,
            max_delay_ms: millis("retry.maxDelayMs", options.max_delay_ms, 1, initial_delay_ms.max(30_000))?,
            jitter: decimal("retry.jitter", options.jitter.unwrap_or(0.25), 0, 1)?,
            max_attempts: within("retry.maxAttempts", options.max_attempts, 1, u32::MAX.into())?,
            restart_spread_ms: millis("retry.restartSpreadMs", options.restart_spread_ms, 0, 10_000)?,
            stable_after_ms: millis("retry.stableAfterMs", options.stable_after_ms, 1, 60_000)?,
            seed: options.seed,
        })
    }

    pub fn seed(&self) -> Option<u64> {
        self.seed
    }

    pub fn max_delay_ms(&self) -> u64 {
        self.max_delay_ms
    }

    pub fn stable_after_ms(&self) -> u64 {
        self.stable_after_ms
    }

    pub fn gives_up_after(&self, attempts: u32) -> bool {
        self.max_attempts.is_some_and(|most| u64::from(attempts) >= most)
    }

    /// The wait before an attempt. Attempt 0 is immediate.
    pub fn delay_ms(&self, attempt: u32, random: &mut Rng) -> u64 {
        let Some(growths) = attempt.checked_sub(1) else { return 0 };
        let cap = self.max_delay_ms as f64;
        let grown = self.multiplier.powi(growths.min(i32::MAX as u32) as i32);
        let middle = (self.initial_delay_ms as f64 * grown).min(cap);
        // Drawing below the cap, not clamping to it, keeps clients apart once they reach it.
        let longest = (middle * (1.0 + self.jitter)).min(cap);
        random.u64((middle * (1.0 - self.jitter)) as u64..=longest as u64)
    }

    /// A wait that a server asked for, lengthened a little since its other clients were told the same.
    pub fn spread_ms(&self, wait_ms: u64, random: &mut Rng) -> u64 {
        wait_ms + random.u64(0..=(wait_ms as f64 * self.jitter / 4.0) as u64)
    }

    /// The wait after a server said that it restarts. All of its clients got the same notice.
    pub fn restart_delay_ms(&self, attempt: u32, random: &mut Rng) -> u64 {
        let spread = random.u64(0..=self.restart_spread_ms);
        // A server that says so again and again is backed off from like any other.
        if attempt > 1 { spread.max(self.delay_ms(attempt, random)) } else { spread }
    }
}
