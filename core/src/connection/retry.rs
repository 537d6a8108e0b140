use fastrand::Rng;

use crate::error::Result;
use crate::json::Fields;

/// How long to wait before trying again.
pub(crate) struct RetryPolicy {
    initial_delay_ms: u64,
    multiplier: f64,
    pub max_delay_ms: u64,
    jitter: f64,
    /// How many attempts in a row may fail.
    pub max_attempts: Option<u32>,
    restart_spread_ms: u64,
    /// A connection that lasts this long resets the count of attempts.
    pub stable_after_ms: u64,
    pub seed: Option<u64>,
}

impl RetryPolicy {
    pub fn read(mut options: Fields) -> Result<Self> {
        let initial_delay_ms = options.take("initialDelayMs").millis(1, 1000)?;
        let jitter = options.take("jitter");
        let policy = Self {
            initial_delay_ms,
            multiplier: options.take("multiplier").decimal(1, 100, 2.0)?,
            max_delay_ms: options.take("maxDelayMs").millis(1, initial_delay_ms.max(30_000))?,
            jitter: match jitter.flag(true) {
                Ok(true) => 0.25,
                Ok(false) => 0.0,
                Err(_) => jitter.decimal(0, 1, 0.0)?,
            },
            max_attempts: (options.take("maxAttempts").integer(1, u32::MAX.into())?)
                .map(|attempts| attempts as u32),
            restart_spread_ms: options.take("restartSpreadMs").millis(0, 10_000)?,
            stable_after_ms: options.take("stableAfterMs").millis(1, 60_000)?,
            seed: options.take("seed").integer(0, u64::MAX)?,
        };
        options.finish()?;
        Ok(policy)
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
