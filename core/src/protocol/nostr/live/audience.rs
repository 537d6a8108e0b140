//! A feed's members, and which of them an event may be for.

use std::sync::Arc;

use crate::api::SubId;
use crate::collections::{Fingerprints, IdSet, Index, Table, fingerprint};
use crate::protocol::nostr::subscription::Sub;
use crate::protocol::nostr::wire::{Event, Scope};
use crate::runtime::LinkId;

/// With so few scopes, trying each is quicker than a lookup.
const FEW_SCOPES: usize = 4;

fn key(value: &str) -> u64 {
    fingerprint(value) as u64
}

#[derive(Default)]
pub(super) struct Audience {
    link: LinkId,
    /// The scopes that the feed was opened for, each with the members that have it.
    scopes: Vec<(Arc<Scope>, IdSet)>,
    /// Each scope's place in that list, by its fingerprint.
    places: Fingerprints,
    /// The places of each member's scopes.
    members: Table<Vec<usize>>,
    /// The places of scopes, by each value of the list that tells their events best.
    by_value: Index,
    /// The places of scopes that have no list.
    unlisted: Vec<usize>,
    has_search: bool,
}

impl Audience {
    pub fn new<'a>(link: LinkId, members: impl Iterator<Item = &'a Sub> + Clone) -> Self {
        let mut audience = Self { link, ..Self::default() };
        for scope in members.clone().flat_map(|sub| sub.filters_on(link)).map(|filter| filter.scope()) {
            if !audience.covers(scope) {
                audience.places.insert(scope.fingerprint(), audience.scopes.len() as u64);
                audience.scopes.push((scope.clone(), IdSet::default()));
                audience.has_search |= !scope.is_decidable();
            }
        }
        members.for_each(|sub| audience.add(sub));
        if audience.scopes.len() > FEW_SCOPES {
            audience.index_scopes();
        }
        audience
    }

    fn index_scopes(&mut self) {
        for (place, (scope, _)) in self.scopes.iter().enumerate() {
            match scope.telling_list() {
                Some((_, values)) => {
                    values.iter().for_each(|value| self.by_value.insert(key(value), place as u64))
                }
                None => self.unlisted.push(place),
            }
        }
    }

    fn place_of(&self, scope: &Scope) -> Option<usize> {
        self.places.get(&scope.fingerprint()).map(|place| *place as usize)
    }

    pub fn covers(&self, scope: &Scope) -> bool {
        self.place_of(scope).is_some()
    }

    /// Whether the feed asks for nothing but what this subscription does.
    pub fn is_only_for(&self, sub: &Sub) -> bool {
        self.scopes.iter().all(|(scope, _)| sub.filters_on(self.link).any(|filter| filter.scope() == scope))
    }

    /// Whether it has a scope whose events can be told only by the REQ that they answer.
    pub fn has_search(&self) -> bool {
        self.has_search
    }

    pub fn scope_count(&self) -> usize {
        self.scopes.len()
    }

    pub fn add(&mut self, sub: &Sub) {
        let places: Vec<_> =
            sub.filters_on(self.link).filter_map(|filter| self.place_of(filter.scope())).collect();
        places.iter().for_each(|&place| _ = self.scopes[place].1.insert(sub.id()));
        self.members.insert(sub.id(), places);
    }

    /// Returns whether it was a member.
    pub fn remove(&mut self, sub: SubId) -> bool {
        let places = self.members.remove(sub);
        places.iter().flatten().for_each(|&place| _ = self.scopes[place].1.remove(sub));
        places.is_some()
    }

    pub fn contains(&self, sub: SubId) -> bool {
        self.members.contains(sub)
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn members(&self) -> Vec<SubId> {
        self.members.ids()
    }

    pub fn members_with(&self, scope: &Scope) -> impl Iterator<Item = SubId> {
        self.place_of(scope).into_iter().flat_map(|place| self.scopes[place].1.iter())
    }

    /// Every member that wants the event, and perhaps a few more.
    pub fn candidates(&self, event: &Event) -> Vec<SubId> {
        if self.scopes.len() <= FEW_SCOPES {
            return self.members();
        }
        let values = [&event.id, &event.pubkey, &event.kind_text]
            .into_iter()
            .chain(event.tags.iter().map(|tag| &tag.1));
        let listed = values.flat_map(|value| self.by_value.ids_of(key(value))).map(|place| place as usize);
        let (mut places, mut members) = (IdSet::default(), IdSet::default());
        for place in listed.chain(self.unlisted.iter().copied()).filter(|place| places.insert(*place as u32))
        {
            self.scopes[place].1.iter().for_each(|sub| _ = members.insert(sub));
        }
        members.iter().collect()
    }
}
