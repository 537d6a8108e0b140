//! Which events a filter matches, apart from where it starts and how many it wants.

use std::sync::Arc;

use super::event::{Event, GIFT_WRAP, hex, unhex};
use crate::api::nostr::Filter;
use crate::api::{Error, Result};
use crate::collections::fingerprint;
use crate::json::{Json, Object, array, quote};
use crate::runtime::check;

/// NIP-17 dates gift wraps back at random, by up to two days.
const WRAP_BACKDATING: u64 = 2 * 86_400;

/// Direct messages, and gift wraps in their stored and ephemeral forms.
const PRIVATE_KINDS: [&str; 3] = ["4", "1059", "21059"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Scope {
    /// It is stored, so it must stay the fingerprint of [`Scope::to_text`].
    fingerprint: u128,
    /// The length of that text.
    bytes: usize,
    /// By name, each sorted. Kinds are decimal text.
    lists: Vec<(String, Vec<String>)>,
    /// Fields that only a relay can judge, such as `search`, as JSON.
    opaque: Vec<(String, String)>,
    until: Option<u64>,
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
        Self { lists, opaque, until, fingerprint: 0, bytes: 0 }.sealed()
    }

    fn sealed(self) -> Arc<Self> {
        let text = self.to_text();
        Arc::new(Self { fingerprint: fingerprint(&text), bytes: text.len(), ..self })
    }

    /// `path` is where the app wrote the filter. `None` means that it can match nothing.
    pub fn of(path: &str, filter: Filter) -> Result<Option<Arc<Self>>> {
        let field = |name: &str| [path, ".", name].concat();
        let (mut lists, mut opaque) = (Vec::new(), Vec::new());
        for (at, kind) in filter.kinds.iter().flatten().enumerate() {
            check::within(&check::entry(&field("kinds"), at), Some(*kind), 0, 65_535)?;
        }
        let kinds = filter.kinds.map(|kinds| kinds.iter().map(u64::to_string).collect());
        let named = [("ids", filter.ids), ("authors", filter.authors), ("kinds", kinds)];
        let named = named.into_iter().filter_map(|(name, values)| Some((name.to_owned(), values?)));
        for (name, given) in
            named.chain(filter.tags.0.into_iter().map(|(tag, values)| (["#", &tag].concat(), values)))
        {
            let is_hex = match name.as_bytes() {
                b"ids" | b"authors" | b"#e" | b"#p" => true,
                b"kinds" | [b'#', b'a'..=b'z' | b'A'..=b'Z'] => false,
                b"#" => return Err(Error::invalid(&field(&name), "names no tag")),
                _ => {
                    insert_sorted(&mut opaque, (name, array(given.iter().map(|value| quote(value)))));
                    continue;
                }
            };
            let mut values = Vec::new();
            for (at, value) in given.into_iter().enumerate() {
                let wrong = || {
                    Error::invalid(
                        &check::entry(&field(&name), at),
                        "must be 64 hex digits; decode an npub or note first",
                    )
                };
                insert_sorted(
                    &mut values,
                    if is_hex { hex(&unhex::<32>(value.trim()).ok_or_else(wrong)?) } else { value },
                );
            }
            insert_sorted(&mut lists, (name, values));
        }
        filter.search.inspect(|search| insert_sorted(&mut opaque, ("search".into(), quote(search))));
        for (name, value) in filter.extensions.0 {
            if !matches!(name.as_bytes(), [b'#' | b'&', _, ..]) {
                return Err(Error::invalid(&field(&name), "must start with # or &"));
            }
            insert_sorted(&mut opaque, (name, value.into()));
        }
        Ok(lists.iter().all(|list| !list.1.is_empty()).then(|| Self::new(lists, opaque, filter.until)))
    }

    pub fn fingerprint(&self) -> u128 {
        self.fingerprint
    }

    /// The fingerprint, cut to the size of a key in an index.
    pub fn key(&self) -> u64 {
        self.fingerprint as u64
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn until(&self) -> Option<u64> {
        self.until
    }

    pub fn everything() -> Arc<Self> {
        Self::new(Vec::new(), Vec::new(), None)
    }

    pub fn to_text(&self) -> String {
        self.to_json().maybe_number("until", self.until).end()
    }

    /// Reads what [`Scope::to_text`] wrote.
    pub fn from_text(text: &str) -> Option<Arc<Self>> {
        let (mut lists, mut opaque, mut until) = (Vec::new(), Vec::new(), None);
        for (name, value) in Json::parse(text).ok()?.members()? {
            match name.as_bytes() {
                b"until" => until = value.as_u64(),
                b"ids" | b"authors" | b"kinds" | [b'#', b'a'..=b'z' | b'A'..=b'Z'] => lists
                    .push((name.into(), value.items()?.iter().map(|item| item.to_text().into()).collect())),
                _ => opaque.push((name.into(), value.raw().to_owned())),
            }
        }
        Some(Self::new(lists, opaque, until))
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

    pub fn list(&self, name: &str) -> Option<&Vec<String>> {
        self.lists.iter().find(|list| list.0 == name).map(|list| &list.1)
    }

    /// The list that tells its events from others best. A matching event has one of its values.
    pub fn telling_list(&self) -> Option<(&str, &[String])> {
        let breadth = |name: &str| match name {
            "ids" => 0,
            "authors" => 2,
            "kinds" => 3,
            _ => 1,
        };
        self.lists.iter().min_by_key(|list| breadth(&list.0)).map(|list| (&*list.0, &list.1[..]))
    }

    /// A scope for each channel, up to so many, if it lists any.
    pub fn by_channel(&self, most: usize) -> Option<Vec<Arc<Self>>> {
        Some(self.list("#h")?.chunks(1).take(most).map(|channel| self.with_list("#h", channel)).collect())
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

    /// The most events that can be current, if the scope is some authors' profiles or lists and no more.
    pub fn address_count(&self) -> Option<usize> {
        let (kinds, authors) = (self.list("kinds")?, self.list("authors")?);
        let is_replaceable = |kind: &String| matches!(kind.parse(), Ok(0 | 3 | 10_000..20_000u32));
        (self.lists.len() == 2 && self.opaque.is_empty() && kinds.iter().all(is_replaceable))
            .then(|| kinds.len() * authors.len())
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

    /// Takes the place of a list that it has. The values must be sorted.
    pub fn with_list(&self, name: &str, values: &[String]) -> Arc<Self> {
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

    /// This scope with only the values that the other has too. `None` means that it can match nothing.
    pub fn narrowed(&self, other: &Self) -> Option<Arc<Self>> {
        let (mut lists, mut opaque) = (self.lists.clone(), self.opaque.clone());
        for (name, values) in &other.lists {
            match lists.iter_mut().find(|list| list.0 == *name) {
                Some(list) => list.1.retain(|value| values.binary_search(value).is_ok()),
                None => insert_sorted(&mut lists, (name.clone(), values.clone())),
            }
        }
        opaque.retain(|field| other.opaque.iter().all(|own| own.0 != field.0));
        other.opaque.iter().for_each(|field| insert_sorted(&mut opaque, field.clone()));
        let until = self.until.into_iter().chain(other.until).min();
        lists.iter().all(|list| !list.1.is_empty()).then(|| Self::new(lists, opaque, until))
    }

    /// A scope that matches all that any of these does, and perhaps more.
    pub fn widened_by<'a>(&self, others: impl Iterator<Item = &'a Arc<Self>>) -> Arc<Self> {
        let mut wide = self.clone();
        others.for_each(|other| wide.widen(other));
        wide.sealed()
    }

    /// It must be sealed again afterwards.
    fn widen(&mut self, other: &Self) {
        self.lists.retain_mut(|(name, values)| {
            other
                .list(name)
                .map(|more| more.iter().for_each(|value| insert_sorted(values, value.clone())))
                .is_some()
        });
        self.opaque.retain(|field| other.opaque.contains(field));
        (self.until, self.bytes) = (self.until.zip(other.until).map(|(a, b)| a.max(b)), 0);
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
                Arc::make_mut(&mut cover[a]).widen(&merged);
            }
        }
        cover
            .into_iter()
            .map(|scope| if scope.bytes == 0 { Arc::unwrap_or_clone(scope).sealed() } else { scope })
            .collect()
    }
}
