//! How gaps enter a buffer that has no room: those of one kind become one item.

use super::inbox::Inbox;
use crate::api::{Gap, Item, ItemKind, Position, Token};
use crate::collections::fingerprint;
use crate::json::{Json, to_json};

/// The last places of a buffer go to gaps that stand for any topic.
const RESERVED_PLACES: usize = 8;
/// In a smaller buffer, a gap always keeps its topic.
const MANY_ITEMS: usize = 32;

pub(super) enum Placement {
    /// A new entry, which later gaps with this key may join.
    Append { key: u128 },
    /// It stands for this waiting gap too.
    Replace(Token),
}

pub(super) fn to_item(gap: &Gap) -> Item {
    Item { kind: ItemKind::Gap, payload: to_json(gap), ..Item::default() }
}

fn key_of(gap: &Gap) -> u128 {
    fingerprint([&gap.server, gap.topic.as_deref().unwrap_or("\0")].join("\n")) ^ gap.reason as u128
}

pub(super) fn place(inbox: &mut Inbox, mut gap: Gap) -> (Item, Placement) {
    if !inbox.is_nearly_full() {
        return (to_item(&gap), Placement::Append { key: key_of(&gap) });
    }
    let is_last_place = inbox.len() + RESERVED_PLACES >= inbox.capacity().items && inbox.len() >= MANY_ITEMS;
    if is_last_place && inbox.occupant(key_of(&gap)).is_none() && gap.topic.is_some() {
        gap = Gap { from: None, to: None, topic: None, suspected: true, ..gap };
    }
    let key = key_of(&gap);
    match inbox.occupant(key).and_then(|token| Some((token, inbox.get(token)?))) {
        Some((token, waiting)) => (to_item(&join(gap, &waiting.item)), Placement::Replace(token)),
        None => (to_item(&gap), Placement::Append { key }),
    }
}

/// A gap over both ranges. Ends that differ and have no order become unknown.
fn join(gap: Gap, earlier: &Item) -> Gap {
    let earlier = Json::parse(&earlier.payload).unwrap_or(Json::NULL);
    let end =
        |name, own: &Option<Position>, pick: fn(u64, u64) -> u64| match (own.as_ref()?, earlier.get(name)?) {
            (Position::Number(own), other) => Some(Position::Number(pick(*own, other.as_u64()?))),
            (Position::Text(text), other) => own.clone().filter(|_| other.to_text() == *text),
        };
    let (from, to) = (end("from", &gap.from, u64::min), end("to", &gap.to, u64::max));
    Gap { suspected: gap.suspected || (&from, &to) != (&gap.from, &gap.to), from, to, ..gap }
}
