use std::sync::Arc;

use super::earlier::Earlier;
use super::event::{Event, GIFT_WRAP, LATEST_TIME, hex, unhex};
use crate::error::Result;
use crate::fingerprint::fingerprint;
use crate::json::{Field, Json, Object, array, quote};

/// NIP-17 dates gift wraps back at random, by up to two days.
pub(super) const WRAP_BACKDATING: u64 = 2 * 86_400;
const MOST_FILTERS: usize = 256;
/// Direct messages, and gift wraps in their stored and ephemeral forms.
const PRIVATE_KINDS: [&str; 3] = ["4", "1059", "21059"];

/// Which events a filter matches, apart from where it starts and how many it wants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Scope {
    /// By name, each sorted. Kinds are decimal text.
    lists: Vec<(String, Vec<String>)>,
    /// Fields that only a relay can judge, such as `search`, as JSON.
    opaque: Vec<(String, String)>,
    pub until: Option<u64>,
    pub fingerprint: u128,
    /// The length of its JSON.
    pub bytes: usize,
}

/// Sorts a list that is short, or mostly sorted, without bringing a sort into the wasm for it.
fn insert_sorted<T: Ord>(list: &mut Vec<T>, value: T) {
    if let Err(at) = list.binary_search(&value) {
        list.insert(at, value);
    }
}

impl Scope {
    fn new(
        lists: Vec<(String, Vec<String>)>,
        opaque: Vec<(String, String)>,
        until: Option<u64>,
    ) -> Arc<Self> {
        let mut scope = Self { lists, opaque, until, fingerprint: 0, bytes: 0 };
        let text = scope.to_text();
        (scope.fingerprint, scope.bytes) = (fingerprint(&text), text.len());
        Arc::new(scope)
    }

    pub fn everything() -> Arc<Self> {
        Self::new(Vec::new(), Vec::new(), None)
    }

    pub fn to_text(&self) -> String {
        self.to_json().maybe_number("until", self.until).end()
    }

    pub fn from_text(text: &str) -> Option<Arc<Self>> {
        Some(Filter::read(&Field::parse("", text).ok()?).ok()??.scope)
    }

    /// The filter's JSON, open for the bounds and the limit.
    pub fn to_json(&self) -> Object {
        let json = self.lists.iter().fold(Object::new(), |json, (name, values)| match name.as_str() {
            "kinds" => json.raw(name, &array(values)),
            _ => json.raw(name, &array(values.iter().map(|value| quote(value)))),
        });
        self.opaque.iter().fold(json, |json, (name, value)| json.raw(name, value))
    }

    pub fn matches(&self, event: &Event) -> bool {
        self.until.is_none_or(|until| event.stamp.at <= until)
            && self.lists.iter().all(|(name, values)| {
                let listed = |value: &String| values.binary_search(value).is_ok();
                match name.as_bytes() {
                    [b'#', letter] => event.tags.iter().any(|tag| tag.0 == *letter && listed(&tag.1)),
                    b"ids" => listed(&event.id),
                    b"authors" => listed(&event.pubkey),
                    _ => listed(&event.kind_text),
                }
            })
    }

    fn list(&self, name: &str) -> Option<&Vec<String>> {
        self.lists.iter().find(|list| list.0 == name).map(|list| &list.1)
    }

    /// How far before its bounds this scope's events may be dated on purpose.
    pub fn backdating(&self) -> u64 {
        let wraps = self.list("kinds").is_some_and(|kinds| kinds.contains(&GIFT_WRAP.to_string()));
        if wraps { WRAP_BACKDATING } else { 0 }
    }

    /// Whether it asks for messages that relays show only to their recipient.
    pub fn is_private(&self) -> bool {
        let is_private = |kind: &String| PRIVATE_KINDS.contains(&kind.as_str());
        self.list("kinds").map_or(self.list("#p").is_some(), |kinds| kinds.iter().any(is_private))
    }

    /// Whether its events can be told from another scope's, which sharing a REQ needs.
    pub fn is_decidable(&self) -> bool {
        self.opaque.is_empty()
    }

    /// Whether a relay may answer it by relevance, and not by date.
    pub fn is_search(&self) -> bool {
        self.opaque.iter().any(|field| field.0 == "search")
    }

    pub fn has_several_authors(&self) -> bool {
        self.list("authors").is_some_and(|authors| authors.len() > 1)
    }

    /// The most events that can match, if the scope lists ids.
    pub fn id_count(&self) -> Option<usize> {
        self.lists.iter().find(|list| list.0 == "ids").map(|list| list.1.len())
    }

    pub fn list_lengths(&self) -> Vec<usize> {
        self.lists.iter().map(|list| list.1.len()).collect()
    }

    /// Scopes that together match the same events, with each list no longer than its entry here.
    pub fn chunks(self: &Arc<Self>, lengths: &[usize]) -> Vec<Arc<Self>> {
        let cut = self.lists.iter().zip(lengths).filter(|(list, length)| list.1.len() > **length);
        cut.fold(vec![self.clone()], |scopes, ((name, values), length)| {
            let chunks =
                |scope: Arc<Self>| values.chunks(*length).map(move |chunk| scope.with_list(name, chunk));
            scopes.into_iter().flat_map(chunks).collect()
        })
    }

    fn with_list(&self, name: &str, values: &[String]) -> Arc<Self> {
        let mut lists = self.lists.clone();
        lists.iter_mut().filter(|list| list.0 == name).for_each(|list| list.1 = values.to_vec());
        Self::new(lists, self.opaque.clone(), self.until)
    }

    pub fn ending_by(&self, until: u64) -> Arc<Self> {
        Self::new(self.lists.clone(), self.opaque.clone(), Some(self.until.unwrap_or(until).min(until)))
    }

    /// Two scopes that together match the same events.
    pub fn halves(&self) -> Option<[Arc<Self>; 2]> {
        let (name, values) =
            self.lists.iter().max_by_key(|list| list.1.len()).filter(|list| list.1.len() > 1)?;
        let (left, right) = values.split_at(values.len() / 2);
        Some([self.with_list(name, left), self.with_list(name, right)])
    }

    /// These events only. Kinds stay, since some relays refuse a filter without them.
    pub fn only(&self, ids: &[[u8; 32]]) -> Arc<Self> {
        let mut listed = Vec::new();
        ids.iter().for_each(|id| insert_sorted(&mut listed, hex(id)));
        let kinds = self.lists.iter().filter(|list| list.0 == "kinds").cloned();
        Self::new([(String::from("ids"), listed)].into_iter().chain(kinds).collect(), Vec::new(), None)
    }

    /// Without what Buzz applies after its limit, where a short page would hide older matches.
    pub fn for_buzz(&self) -> Arc<Self> {
        let late = |(name, values): &(String, Vec<String>)| {
            name == "#t" || name == "#a" || name == "#p" && values.len() > 1
        };
        Self::new(
            self.lists.iter().filter(|list| !late(list)).cloned().collect(),
            self.opaque.clone(),
            self.until,
        )
    }

    /// A scope that matches all that either does, and perhaps more.
    pub fn widened(&self, other: &Self) -> Arc<Self> {
        let union = |(name, values): &(String, Vec<String>)| {
            let mut values = values.clone();
            other.list(name)?.iter().for_each(|value| insert_sorted(&mut values, value.clone()));
            Some((name.clone(), values))
        };
        let opaque = self.opaque.iter().filter(|field| other.opaque.contains(field)).cloned().collect();
        let until = self.until.zip(other.until).map(|(a, b)| a.max(b));
        Self::new(self.lists.iter().filter_map(union).collect(), opaque, until)
    }

    /// How many fields widening would give up, then how many lists it would lengthen.
    fn distance(&self, other: &Self) -> (usize, usize) {
        let common = self.lists.iter().filter(|list| other.list(&list.0).is_some()).count();
        let equal = self.lists.iter().filter(|list| other.lists.contains(list)).count();
        let opaque = usize::from(self.opaque != other.opaque);
        (self.lists.len() + other.lists.len() - 2 * common + opaque, common - equal)
    }

    /// At most `most` scopes that match everything that these do. Subscribers discard the surplus.
    pub fn cover(scopes: &[Arc<Self>], most: usize) -> Vec<Arc<Self>> {
        let mut cover: Vec<Arc<Self>> = Vec::new();
        for scope in scopes {
            cover.push(scope.clone());
            if cover.len() <= most {
                continue;
            }
            let pairs = (1..cover.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
            if let Some((a, b)) = pairs.min_by_key(|&(a, b)| cover[a].distance(&cover[b])) {
                let merged = cover.remove(b);
                cover[a] = cover[a].widened(&merged);
            }
        }
        cover
    }
}

#[derive(Clone)]
pub(super) struct Filter {
    pub scope: Arc<Scope>,
    /// The lowest `since` that it, or a filter that it replaced, has had.
    pub since: u64,
    pub load: Load,
    /// What the subscription followed before an update, and is still owed whatever this one's load.
    pub earlier: Arc<Earlier>,
}

/// What a filter's first load brings.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(super) struct Load {
    pub since: u64,
    pub limit: Option<u32>,
    /// Unix seconds when the app asked. Events dated later are owed whatever the limit.
    pub asked_at: u64,
}

impl Load {
    pub fn reaches_beyond(&self, other: &Self) -> bool {
        self.since < other.since || self.limit.unwrap_or(u32::MAX) > other.limit.unwrap_or(u32::MAX)
    }
}

impl Filter {
    /// Reads one filter or a list. Those that can match nothing are left out.
    pub fn read_all(field: &Field, one_per_channel: bool) -> Result<Vec<Self>> {
        let mut filters = Vec::new();
        for item in field.clone().required()?.list() {
            let Some(filter) = Self::read(&item.required()?)? else { continue };
            match filter.scope.list("#h").filter(|_| one_per_channel) {
                Some(channels) => {
                    filters.extend(channels.chunks(1).take(MOST_FILTERS + 1).map(|channel| Self {
                        scope: filter.scope.with_list("#h", channel),
                        ..filter.clone()
                    }))
                }
                None => filters.push(filter),
            }
            if filters.len() > MOST_FILTERS {
                return Err(field.wrong("must hold at most 256 filters"));
            }
        }
        Ok(filters)
    }

    fn read(field: &Field) -> Result<Option<Self>> {
        let mut fields = field.object()?;
        let since = read_time(&fields.take("since"))?.unwrap_or(0);
        let until = read_time(&fields.take("until"))?;
        let limit = fields.take("limit").integer(0, u32::MAX.into())?.map(|limit| limit as u32);
        let (mut lists, mut opaque) = (Vec::new(), Vec::new());
        while let Some((name, field)) = fields.take_any() {
            let Some(value) = field.value else { continue };
            let read: fn(&Field) -> Result<String> = match name.as_bytes() {
                b"ids" | b"authors" | b"#e" | b"#p" => read_hex,
                b"kinds" => |kind| Ok(kind.clone().required()?.integer(0, 65_535)?.unwrap_or(0).to_string()),
                [b'#', letter] if letter.is_ascii_alphabetic() => {
                    |value| Ok(value.clone().required()?.text()?.unwrap_or_default())
                }
                b"search" | [b'#' | b'&', _, ..] => {
                    insert_sorted(&mut opaque, (name, value.raw().to_owned()));
                    continue;
                }
                _ => return Err(field.wrong(
                    "is not a filter field; use ids, authors, kinds, #<tag>, since, until, limit or search",
                )),
            };
            let mut values = Vec::new();
            for item in field.list() {
                insert_sorted(&mut values, read(&item)?);
            }
            insert_sorted(&mut lists, (name, values));
        }
        let is_empty = lists.iter().any(|list| list.1.is_empty()) || until.is_some_and(|until| until < since);
        let (load, earlier) = (Load { since, limit, asked_at: 0 }, Arc::default());
        Ok((!is_empty).then(|| Self { scope: Scope::new(lists, opaque, until), since, load, earlier }))
    }

    pub fn matches(&self, event: &Event) -> bool {
        self.reaches(event, self.since) && self.scope.matches(event)
    }

    /// Whether the event may have been made at or after a time, whatever its date says.
    pub fn reaches(&self, event: &Event, time: u64) -> bool {
        event.stamp.at >= time || event.kind == GIFT_WRAP && event.stamp.at + self.scope.backdating() >= time
    }
}

pub(super) fn read_time(field: &Field) -> Result<Option<u64>> {
    let hint = if field.value.and_then(Json::as_f64) > Some(0.0) { ", not milliseconds" } else { "" };
    field.integer(0, LATEST_TIME).map_err(|_| field.wrong(&["must be a Unix time in seconds", hint].concat()))
}

fn read_hex(field: &Field) -> Result<String> {
    let bytes = field.text()?.and_then(|text| unhex::<32>(text.trim()));
    bytes
        .map(|bytes| hex(&bytes))
        .ok_or_else(|| field.wrong("must be 64 hex digits; decode an npub or note first"))
}
