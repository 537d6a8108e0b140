//! The way from a new event to its subscription's buffer: as an item, as a gap, or not at all.

use std::sync::Arc;

use super::filter::Filter;
use super::frame::{Body, Event};
use crate::api::{Gap, GapReason, Item, Source, SubId};
use crate::protocol::seam::Context;
use crate::storage::Stamp;

pub(super) struct Outflow<'a> {
    pub sub: SubId,
    pub server: &'a Arc<str>,
    pub filter: &'a Filter,
    pub is_v2: bool,
}

impl Outflow<'_> {
    pub fn push(
        &self,
        cx: &mut Context,
        (event, frame): (Event, Body),
        stamp: Stamp,
        source: Source,
        redelivered: bool,
    ) {
        let Some(kind) = event.kind else { return cx.bad_frame(self.server, "its kind is unknown") };
        if !self.filter.wants(kind) {
            return;
        }
        let lag_ms = cx.now().unix_micros().saturating_sub(event.time_us) / 1000;
        let mut sub = cx.sub(self.sub);
        sub.set_lag(lag_ms);
        if event.is_unreadable {
            let gap = Gap::between(event.time_us, event.time_us, GapReason::Unreadable, self.server);
            return sub.push_unreadable(&Gap { suspected: false, ..gap }, Some(stamp));
        }
        let (payload, kept) = match frame {
            Body::Text(text) => (event.reshaped.unwrap_or(text), None),
            Body::Kept(kept) => (String::new(), Some(kept)),
        };
        let lacks_time = kept.is_some() && self.is_v2;
        let item = Item {
            source,
            redelivered,
            payload,
            kept,
            cursor: if lacks_time { event.time_us.to_string() } else { String::new() },
            id: event.id,
            server: self.server.clone(),
            ..Item::default()
        };
        sub.push_event(item, Some(stamp), None);
    }
}
