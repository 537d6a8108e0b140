//! How a wire's cursors are read and compared.

use crate::api::custom::{CursorKind, CursorShape, TimeUnit};
use crate::api::{Error, Result};
use crate::json::Json;
use crate::protocol::timestamp::parse_timestamp;
use crate::runtime::check;
use crate::storage::stored::custom::Cursor;

pub(crate) struct CursorRule {
    kind: CursorKind,
    /// Microseconds in one step of a numeric time.
    unit_us: Option<u64>,
    overlap_ms: u64,
    /// The cursor that asks for everything.
    earliest: Option<Cursor>,
}

impl CursorRule {
    pub fn new(shape: &CursorShape) -> Result<Self> {
        const UNIT: &str = "protocol.cursor.unit";
        const OVERLAP: &str = "protocol.cursor.overlapMs";
        let kind = shape.kind.unwrap_or(CursorKind::Opaque);
        if kind == CursorKind::Time {
            check::required(UNIT, shape.unit)?;
        } else if let Some(field) = shape.unit.map(|_| UNIT).or(shape.overlap_ms.map(|_| OVERLAP)) {
            return Err(Error::invalid(field, "is only for a cursor whose type is \"time\""));
        }
        let unit_us = match shape.unit {
            Some(TimeUnit::S) => Some(1_000_000),
            Some(TimeUnit::Ms) => Some(1000),
            Some(TimeUnit::Us) => Some(1),
            Some(TimeUnit::Iso) | None => None,
        };
        let rule = Self {
            kind,
            unit_us,
            overlap_ms: check::millis(OVERLAP, shape.overlap_ms, 0, 5000)?,
            earliest: None,
        };
        Ok(Self { earliest: shape.earliest.as_ref().map(|json| rule.read(json.view())), ..rule })
    }

    pub fn kind(&self) -> CursorKind {
        self.kind
    }

    pub fn is_sequence(&self) -> bool {
        self.kind == CursorKind::Sequence
    }

    pub fn is_time(&self) -> bool {
        self.kind == CursorKind::Time
    }

    pub fn is_opaque(&self) -> bool {
        self.kind == CursorKind::Opaque
    }

    pub fn unit_us(&self) -> Option<u64> {
        self.unit_us
    }

    pub fn earliest(&self) -> Option<&Cursor> {
        self.earliest.as_ref()
    }

    /// How many steps before a numeric time a resume starts.
    pub fn overlap(&self) -> Option<u128> {
        self.unit_us.map(|unit| (self.overlap_ms * 1000).div_ceil(unit).max(1).into())
    }

    pub fn read(&self, json: Json) -> Cursor {
        Cursor { json: json.raw().to_owned(), rank: self.rank(json).filter(|rank| *rank < u128::MAX) }
    }

    fn rank(&self, cursor: Json) -> Option<u128> {
        let text = cursor.to_text();
        match self.kind {
            CursorKind::Opaque => None,
            CursorKind::Time if self.unit_us.is_none() => parse_timestamp(&text).map(u128::from),
            CursorKind::Time => text.split('.').next()?.parse().ok(),
            CursorKind::Sequence | CursorKind::Number => text.parse().ok(),
        }
    }

    /// Whether the cursor is of this kind.
    pub fn fits(&self, cursor: &Cursor) -> bool {
        cursor.rank.is_some() || self.is_opaque()
    }
}
