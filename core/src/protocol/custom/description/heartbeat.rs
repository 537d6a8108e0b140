//! How often a wire has a sign of life.

use super::matcher::Pointer;
use crate::api::custom::{self, TimeUnit};
use crate::api::{Error, Result};
use crate::json::{Indexed, Json};
use crate::runtime::check;

/// A server cannot make the client spin, or wait for ever.
const NAMED_MS: (f64, f64) = (50.0, 3_600_000.0);

#[derive(Clone, Copy)]
pub(crate) struct Beat {
    pub interval_ms: u64,
    /// How late a beat may be, if the server says.
    pub timeout_ms: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Heartbeat {
    fixed_ms: Option<u64>,
    interval: Pointer,
    timeout: Pointer,
    unit_ms: f64,
    blocks_resume: bool,
}

impl Heartbeat {
    pub(super) fn new(given: custom::Heartbeat) -> Result<Self> {
        const FIXED: &str = "protocol.heartbeat.intervalMs";
        if given.interval_ms.is_none() && given.interval.is_none() {
            return Err(Error::invalid(
                FIXED,
                "is required, unless `interval` says where the server names it",
            ));
        }
        Ok(Self {
            fixed_ms: given.interval_ms.map(|_| check::millis(FIXED, given.interval_ms, 1, 0)).transpose()?,
            interval: Pointer::new("protocol.heartbeat.interval", given.interval)?,
            timeout: Pointer::new("protocol.heartbeat.timeout", given.timeout)?,
            unit_ms: match given.unit {
                Some(TimeUnit::S) => 1000.0,
                Some(TimeUnit::Ms) | None => 1.0,
                Some(_) => return Err(Error::invalid("protocol.heartbeat.unit", "must be \"s\" or \"ms\"")),
            },
            blocks_resume: given.blocks_resume,
        })
    }

    pub fn fixed(&self) -> Option<Beat> {
        Some(Beat { interval_ms: self.fixed_ms?, timeout_ms: None })
    }

    pub fn blocks_resume(&self) -> bool {
        self.blocks_resume
    }

    /// The beat that a greeting or a login's answer names.
    pub fn read(&self, frame: &Indexed) -> Option<Beat> {
        let duration_ms = |pointer: &Pointer| {
            let steps = Json::parse(&pointer.find(frame)?.to_text()).ok()?.as_f64()?;
            (steps > 0.0).then(|| (steps * self.unit_ms).clamp(NAMED_MS.0, NAMED_MS.1) as u64)
        };
        Some(Beat { interval_ms: duration_ms(&self.interval)?, timeout_ms: duration_ms(&self.timeout) })
    }
}
