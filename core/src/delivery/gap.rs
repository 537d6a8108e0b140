//! A range that may be missing, and how two such ranges become one item.

use super::{Item, ItemKind};
use crate::fingerprint::fingerprint;
use crate::json::{Json, Object};

#[derive(Clone)]
pub(crate) struct Gap<'a> {
    /// JSON, in the protocol's own cursor unit.
    pub from: Option<String>,
    pub to: Option<String>,
    pub reason: &'static str,
    /// The loss is possible and not proven.
    pub suspected: bool,
    pub server: &'a str,
    pub topic: Option<&'a str>,
}

impl<'a> Gap<'a> {
    pub fn between(from: u64, to: u64, reason: &'static str, server: &'a str) -> Self {
        let (from, to) = (Some(from.to_string()), Some(to.to_string()));
        Self { from, to, reason, suspected: true, server, topic: None }
    }

    /// Gaps with one key can merge.
    pub(super) fn key(&self) -> u128 {
        fingerprint([self.reason, self.server, self.topic.unwrap_or("\0")].join("\n"))
    }

    /// The same loss, on any topic.
    pub(super) fn for_any_topic(&self) -> Self {
        match self.topic {
            Some(_) => Self { from: None, to: None, topic: None, suspected: true, ..*self },
            None => self.clone(),
        }
    }

    /// A gap over this range and that of an earlier item. Bounds that have no order become unknown.
    pub(super) fn joined_with(&self, earlier: &Item) -> Self {
        let earlier = Json::parse(&earlier.payload).unwrap_or(Json::NULL);
        let join = |name, own: &Option<String>, pick: fn(u64, u64) -> u64| {
            let (other, own) = (earlier.get(name)?, own.as_ref()?);
            let picked = other.as_u64().zip(own.parse().ok()).map(|(a, b)| pick(a, b).to_string());
            picked.or_else(|| (other.raw() == own).then(|| own.clone()))
        };
        let (from, to) = (join("from", &self.from, u64::min), join("to", &self.to, u64::max));
        let suspected = self.suspected || (&from, &to) != (&self.from, &self.to);
        Self { from, to, suspected, ..*self }
    }

    pub(super) fn to_item(&self) -> Item {
        let payload = Object::new()
            .maybe_raw("from", self.from.as_deref())
            .maybe_raw("to", self.to.as_deref())
            .text("reason", self.reason)
            .flag("suspected", self.suspected)
            .text("server", self.server)
            .maybe_text("topic", self.topic);
        Item { kind: ItemKind::Gap, payload: payload.end(), ..Item::default() }
    }
}
