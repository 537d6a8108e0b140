//! A hub's side: which subscription each member's reads from, and joining those that have met.
//!
//! Each starts on a subscription of its own, since it may need a first load or a catch-up. It goes at the
//! pace of its fastest reader, so a frozen member holds nobody back.

use super::reader::Reader;
use super::source::{Place, Source, parcel_limit};
use super::wire::Position;
use crate::api::{Error, Immediate, RequestId, Response, Result, SubId};
use crate::collections::{IdSet, Index, Table, fingerprint};
use crate::delivery::Subscription;
use crate::runtime::{Io, Owner};
use crate::storage::stored::decode_stamps;
use crate::storage::{Restored, decode};

/// Less than a dial takes.
const SAME_MOMENT_MS: u64 = 250;

struct Shared {
    source: Source,
    readers: IdSet,
    group: Option<u64>,
    /// Where each older source of its group was when it joined that.
    began_at: Table<Place>,
    /// It has closed, and its readers go on there once they have had all of it.
    successor: Option<(SubId, Place)>,
}

#[derive(Default)]
pub(crate) struct Hub {
    sources: Table<Shared>,
    readers: Table<Reader>,
    groups: Index,
}

impl Hub {
    pub fn follow(
        &mut self,
        io: &mut Io,
        (id, sub): (SubId, &mut Subscription),
        group: &str,
        position: &[u8],
    ) -> Result<()> {
        let position: Position = decode(position)?;
        let restored = Restored {
            checkpoint: (!position.checkpoint.is_empty()).then(|| position.checkpoint.to_vec()),
            stamps: decode_stamps(position.stamps)?,
            unclean: position.is_after_crash,
            records: position.records.iter().map(|(key, body)| ((*key).to_owned(), body.to_vec())).collect(),
        };
        // A start from now costs a server less than a resume does.
        let is_new = position.made_at.is_some_and(|at| io.now().wall_ms.abs_diff(at) < SAME_MOMENT_MS);
        sub.open_at(
            io,
            if is_new && !restored.unclean { Restored::default() } else { restored },
            position.may_repeat,
        );
        let (mut readers, began_at) = (IdSet::default(), Table::default());
        readers.insert(id);
        let source = Source::new(&position);
        self.sources.insert(id, Shared { source, readers, group: None, began_at, successor: None });
        self.readers.insert(id, Reader::new(id));
        self.set_group(id, group);
        Ok(())
    }

    fn peers(&self, id: SubId) -> Vec<SubId> {
        let group = self.sources.get(id).and_then(|shared| shared.group);
        let ids = group.into_iter().flat_map(|group| self.groups.ids_of(group));
        ids.map(|peer| peer as SubId).filter(|peer| *peer != id).collect()
    }

    fn set_group(&mut self, id: SubId, name: &str) {
        for peer in self.peers(id) {
            self.sources.get_mut(peer).and_then(|peer| peer.began_at.remove(id));
        }
        let group = (!name.is_empty()).then(|| fingerprint(name) as u64);
        let Some(shared) = self.sources.get_mut(id) else { return };
        std::mem::replace(&mut shared.group, group).inspect(|old| self.groups.remove(*old, id.into()));
        group.inspect(|group| self.groups.insert(*group, id.into()));
        let mut began_at = Table::default();
        for peer in self.peers(id) {
            began_at.insert(peer, self.sources.get(peer).map_or(0, |peer| peer.source.end()));
        }
        self.sources
            .get_mut(id)
            .into_iter()
            .for_each(|shared| shared.began_at = std::mem::take(&mut began_at));
    }

    /// The subscription that reads for a member's now, or will once that has had the rest of an earlier one.
    pub fn source_of(&self, reader: SubId) -> SubId {
        let next = |id: &SubId| Some(self.sources.get(*id)?.successor?.0);
        let first = self.readers.get(reader).map(|reader| reader.source);
        std::iter::successors(first, next).last().unwrap_or(reader)
    }

    pub fn regroup(&mut self, reader: SubId, group: &str) -> Response {
        let id = self.source_of(reader);
        let has_others =
            self.readers.ids().into_iter().any(|other| other != reader && self.source_of(other) == id);
        let Some(shared) = self.sources.get_mut(id).filter(|_| !has_others) else { return Response::Done };
        shared.source.forget_events();
        self.set_group(id, group);
        Response::Subscribed(id)
    }

    pub fn pull(&mut self, io: &mut Io, request: RequestId, id: SubId) -> Immediate {
        let Some(reader) = self.readers.get_mut(id) else { return Ok(Some(Response::Done)) };
        reader.pull.replace(request).inspect(|earlier| io.answer(*earlier, Err(Error::cancelled())));
        io.wake(Owner::Tally(reader.source));
        Ok(None)
    }

    /// A pull that waits is told that there is no parcel.
    pub fn leave(&mut self, io: &mut Io, id: SubId) {
        let Some(reader) = self.readers.remove(id) else { return };
        reader.pull.inspect(|request| io.answer(*request, Ok(Response::Done)));
        self.sources.get_mut(reader.source).map(|shared| shared.readers.remove(id));
        io.wake(Owner::Tally(reader.source));
    }

    pub fn run(&mut self, io: &mut Io, subs: &mut Table<Subscription>, id: SubId) {
        let Some(shared) = self.sources.get_mut(id) else { return };
        let (readers, end): (Vec<_>, _) = (shared.readers.iter().collect(), shared.source.end());
        let is_starved =
            |it: &SubId| self.readers.get(*it).is_some_and(|it| it.pull.is_some() && it.place == end);
        if let Some(sub) =
            subs.get_mut(id).filter(|_| shared.successor.is_none() && readers.iter().any(is_starved))
        {
            shared.source.fill(io, sub, shared.group.is_some());
            self.join_peers(io, subs, id);
        }
        readers.into_iter().for_each(|reader| self.serve(io, reader));
        self.tidy(io, subs, id);
    }

    fn join_peers(&mut self, io: &mut Io, subs: &mut Table<Subscription>, id: SubId) {
        for peer in self.peers(id) {
            let (older, younger) = (id.min(peer), id.max(peer));
            let meeting = [(younger, older), (older, younger)].into_iter().find_map(|(from, to)| {
                let (leaving, staying) = (self.sources.get(from)?, self.sources.get(to)?);
                let together_from = leaving.began_at.get(to).copied().unwrap_or(0);
                Some((from, to, leaving.source.meeting_place(&staying.source, together_from)?))
            });
            let Some((from, to, place)) = meeting else { continue };
            self.set_group(from, "");
            self.sources.get_mut(from).into_iter().for_each(|shared| shared.successor = Some((to, place)));
            subs.get_mut(from).into_iter().for_each(|sub| sub.close(io, 0, None));
            if from == id {
                return;
            }
        }
    }

    fn serve(&mut self, io: &mut Io, id: SubId) {
        let Some(reader) = self.readers.get_mut(id) else { return };
        let Some(shared) = self.sources.get(reader.source) else { return };
        let place = reader.place;
        if let Some(request) = reader.pull {
            match reader.next_parcel(&shared.source, parcel_limit(io)) {
                Some(parcel) => {
                    reader.pull = None;
                    io.answer(request, Ok(Response::Bytes(parcel)));
                }
                // It had had all of that, and the buffer may hold more.
                None if reader.place > place => io.wake(Owner::Tally(reader.source)),
                None => {}
            }
        }
        let Some(next) = shared.successor.filter(|_| reader.place == shared.source.end()) else { return };
        let Some(successor) = self.sources.get(next.0).filter(|it| it.source.first() <= next.1) else {
            return self.leave(io, id);
        };
        let left = reader.source;
        reader.move_to(next, &shared.source, &successor.source);
        self.sources.get_mut(left).map(|shared| shared.readers.remove(id));
        self.sources.get_mut(next.0).map(|shared| shared.readers.insert(id));
        io.wake(Owner::Tally(next.0));
    }

    /// Trims a source, drops the readers that this leaves behind, and ends a source that has none.
    fn tidy(&mut self, io: &mut Io, subs: &mut Table<Subscription>, id: SubId) {
        let heirs = self.sources.values().filter_map(|it| it.successor.filter(|next| next.0 == id));
        let coming_to = heirs.map(|next| next.1).min();
        let Some(shared) = self.sources.get_mut(id) else { return };
        let place = |reader| self.readers.get(reader).map_or(0, |reader| reader.place);
        let Some(needed_from) = shared.readers.iter().map(place).chain(coming_to).min() else {
            shared.successor.inspect(|next| io.wake(Owner::Tally(next.0)));
            self.set_group(id, "");
            self.sources.remove(id);
            return subs.get_mut(id).into_iter().for_each(|sub| sub.close(io, 0, None));
        };
        shared.source.trim(needed_from, io.settings().capacity, shared.group.is_some());
        let lost: Vec<_> = shared.readers.iter().filter(|it| place(*it) < shared.source.first()).collect();
        lost.into_iter().for_each(|reader| self.leave(io, reader));
    }
}
