//! How a wire's cursors are read and compared.

use crate::api::custom::{CursorKind, CursorScope, CursorShape, TimeUnit};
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
    first: Option<Cursor>,
    scope: CursorScope,
    is_optional: bool,
    verifies: bool,
}

impl CursorRule {
    pub fn new(shape: &CursorShape) -> Result<Self> {
        const UNIT: &str = "protocol.cursor.unit";
        const OVERLAP: &str = "protocol.cursor.overlapMs";
        let kind = shape.kind.unwrap_or(CursorKind::Opaque);
        let scope = shape.per.unwrap_or(CursorScope::Topic);
        let for_batches = (kind == CursorKind::Text).then_some("type").or(shape.verify.then_some("verify"));
        if let Some(member) = for_batches.filter(|_| scope != CursorScope::Batch) {
            return Err(Error::invalid(&["protocol.cursor.", member].concat(), "needs per: \"batch\""));
        }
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
            first: None,
            scope,
            is_optional: shape.optional,
            verifies: shape.verify,
        };
        let [earliest, first] =
            [&shape.earliest, &shape.first].map(|json| json.as_ref().map(|json| rule.read(json.view())));
        if first.as_ref().is_some_and(|first| !rule.fits(first)) {
            return Err(Error::invalid("protocol.cursor.first", "must be of the cursor's type"));
        }
        Ok(Self { earliest, first, ..rule })
    }

    /// How events' cursors compare. A batch's cursor says nothing of the events in it.
    pub fn kind(&self) -> CursorKind {
        if self.is_per_batch() { CursorKind::Opaque } else { self.kind }
    }

    pub fn is_sequence(&self) -> bool {
        self.kind() == CursorKind::Sequence
    }

    pub fn is_time(&self) -> bool {
        self.kind() == CursorKind::Time
    }

    pub fn is_opaque(&self) -> bool {
        self.kind() == CursorKind::Opaque
    }

    pub fn is_per_batch(&self) -> bool {
        self.scope == CursorScope::Batch
    }

    pub fn is_per_connection(&self) -> bool {
        self.scope == CursorScope::Connection
    }

    /// Whether an event may lack a cursor.
    pub fn is_optional(&self) -> bool {
        self.is_optional || self.is_per_batch()
    }

    pub fn verifies(&self) -> bool {
        self.verifies
    }

    pub fn unit_us(&self) -> Option<u64> {
        self.unit_us.filter(|_| self.is_time())
    }

    /// Where a first run starts, unless it names a cursor.
    pub fn first(&self) -> Option<&Cursor> {
        self.first.as_ref()
    }

    /// Whether one batch's cursor is known to lie before another's.
    pub fn sorts_before(&self, one: &Cursor, other: &Cursor) -> bool {
        let rank = |cursor: &Cursor| self.rank(Json::parse(&cursor.json).ok()?);
        match self.kind {
            CursorKind::Text => one.text() < other.text(),
            _ => rank(one).zip(rank(other)).is_some_and(|(one, other)| one < other),
        }
    }

    pub fn earliest(&self) -> Option<&Cursor> {
        self.earliest.as_ref()
    }

    /// How many steps before a numeric time a resume starts.
    pub fn overlap(&self) -> Option<u128> {
        self.unit_us().map(|unit| (self.overlap_ms * 1000).div_ceil(unit).max(1).into())
    }

    pub fn read(&self, json: Json) -> Cursor {
        let rank = self.rank(json).filter(|rank| *rank < u128::MAX && !self.is_per_batch());
        Cursor { json: json.raw().to_owned(), rank }
    }

    fn rank(&self, cursor: Json) -> Option<u128> {
        let text = cursor.to_text();
        match self.kind {
            CursorKind::Opaque | CursorKind::Text => None,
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
