//! What a topic asks the server for: which cursor, with which values, and what follows when that is refused.

use super::lane::Sent;
use super::members::Members;
use super::requests::{Awaited, Purpose};
use super::trial::Trial;
use super::work::Work;
use crate::api::{Named, Result};
use crate::json::{RawJson, quote};
use crate::protocol::custom::description::{Setup, Values, as_values, position_values};
use crate::protocol::custom::recovery::{Flow, Resume, Stream};
use crate::storage::stored::custom::{Cursor, Place};

/// What an error says of the cursor that was sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Blame {
    None,
    Possible,
    /// The server no longer has it.
    Certain,
}

#[derive(Default)]
pub(super) struct Asked {
    /// The cursor, epoch and server's values of the latest subscribe.
    place: Place,
    /// The rank of the member that was furthest behind then.
    wanted: Option<u128>,
    was_refused: bool,
    /// The `{id}` of the subscribe that is in force.
    id: Option<u32>,
    /// The members' own values, which are the same for all.
    values: Named<RawJson>,
    trial: Trial,
}

/// The cursor and place of the member that is furthest behind.
fn earliest_need<'a>(members: &'a Members, setup: &Setup) -> Option<(Cursor, &'a Place)> {
    let needs = members
        .iter()
        .filter_map(|(_, stream)| Some((stream.wanted_cursor(&setup.wire.cursor)?, stream.place())));
    // A login without a cursor would end the session that a member with a full buffer still needs.
    let waiting =
        members.iter().filter(|(_, stream)| setup.counts_cursors() && stream.flow() == Flow::Throttled);
    let waiting = waiting.filter_map(|(_, stream)| Some((stream.place().cursor.clone()?, stream.place())));
    needs.min_by_key(|(cursor, _)| cursor.rank).or_else(|| waiting.max_by_key(|(cursor, _)| cursor.rank))
}

impl Asked {
    pub fn new(values: Named<RawJson>) -> Self {
        Self { values, ..Self::default() }
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    pub fn has_values(&self, values: &Named<RawJson>) -> bool {
        as_values(values).count() == self.values.0.len()
            && as_values(values).all(|it| as_values(&self.values).any(|own| own == it))
    }

    pub fn trial(&mut self) -> &mut Trial {
        &mut self.trial
    }

    pub fn is_probing(&self) -> bool {
        self.trial.is_probing()
    }

    /// Frames that name this id go to the channel from now on, and those of the id before go nowhere.
    pub fn set_id(&mut self, work: &mut Work, id: Option<u32>, members: &Members) {
        work.lane.reroute(std::mem::replace(&mut self.id, id), id, members.channel());
    }

    pub fn with_values<T>(&self, topic: &str, render: impl FnOnce(&Values) -> T) -> T {
        let (topic, id) = (quote(topic), self.id.map(|id| id.to_string()).unwrap_or_default());
        let remembered =
            self.place.notes.remembered.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let own =
            [("topic", topic.as_str()), ("subscribeId", &id)].into_iter().chain(position_values(&self.place));
        render(&own.chain(remembered).chain(as_values(&self.values)).collect::<Vec<_>>())
    }

    /// Chooses the earliest cursor that a member needs.
    pub fn choose(&mut self, work: &mut Work, members: &Members) {
        let (need, earliest) = (earliest_need(members, work.setup), work.setup.earliest());
        let refused = self.place.cursor.take().filter(|_| std::mem::take(&mut self.was_refused));
        self.wanted = need.as_ref().and_then(|(cursor, _)| cursor.rank);
        let place =
            need.as_ref().map(|need| need.1).or(members.iter().next().map(|(_, stream)| stream.place()));
        let cursor = match need {
            Some((cursor, _)) if refused.is_none() && !self.is_probing() => Some(cursor),
            Some((cursor, _)) => {
                earliest.filter(|it| !it.is_same(refused.as_ref().unwrap_or(&cursor))).cloned()
            }
            None => None,
        };
        let place = place.cloned().unwrap_or_default();
        self.place = Place { epoch: place.epoch.clone().filter(|_| cursor.is_some()), cursor, ..place };
        self.trial.note_request(work.cx.now());
    }

    fn ask(&self, work: &mut Work, awaited: Awaited, members: &Members) -> Result<Sent> {
        self.with_values(members.topic(), |values| work.lane.ask(&mut work.cx, work.setup, awaited, values))
    }

    pub fn subscribe(&mut self, work: &mut Work, members: &Members) -> Result<Sent> {
        if members.is_frameless(work.setup) {
            return Ok(Sent::Nothing);
        }
        let (purpose, deadline) =
            (Purpose::Subscribe(members.channel()), work.cx.after(work.setup.timeout_ms));
        let sent = self.ask(work, Awaited::new(purpose, "", Some(members.topic()), deadline), members)?;
        if let Sent::Awaited(id) | Sent::Unawaited(id) = sent {
            self.set_id(work, Some(id), members);
        }
        Ok(sent)
    }

    pub fn unsubscribe(&mut self, work: &mut Work, members: &Members) {
        let requests = work.lane.edit_requests(&mut work.cx);
        requests.abandon(Purpose::Subscribe(members.channel()));
        requests.abandon(Purpose::Refresh(members.channel()));
        let template = work.setup.wire.unsubscribe.as_ref().map(|exchange| &exchange.send);
        let template = template.filter(|template| self.id.is_some() || !template.uses("subscribeId"));
        if let Some(template) = template.filter(|_| !members.is_frameless(work.setup)) {
            self.with_values(members.topic(), |values| {
                work.lane.send_or_fail(&mut work.cx, work.setup, template, values)
            });
        }
        self.set_id(work, None, members);
    }

    /// Asks for the topic's current value.
    pub fn read(&self, work: &mut Work, members: &Members) -> Result<Sent> {
        let (setup, purpose) = (work.setup, Purpose::Refresh(members.channel()));
        let timeout_ms =
            if members.any(Stream::by_snapshot) { setup.timeout_ms } else { setup.refresh_timeout_ms };
        let awaited = Awaited::new(purpose, "read", Some(members.topic()), work.cx.after(timeout_ms));
        self.ask(work, awaited, members)
    }

    pub fn resume(&self) -> Resume<'_> {
        Resume { asked: self.place.cursor.as_ref(), wanted: self.wanted }
    }

    /// Weighs an error against the cursor, and returns how things stand with that.
    pub fn weigh(&mut self, work: &mut Work, members: &Members, blame: Blame) -> Blame {
        let need = earliest_need(members, work.setup).map(|(cursor, _)| cursor);
        let sent = self.place.cursor.as_ref().filter(|_| !self.is_probing());
        let stuck = sent.filter(|sent| blame == Blame::Possible && Some(*sent) == need.as_ref());
        let has_cursor = sent.is_some();
        match self.trial.note_error(work.cx.now(), stuck) {
            true => Blame::Certain,
            false if has_cursor => blame,
            false => Blame::None,
        }
    }

    /// The server no longer has the cursor that was sent.
    pub fn give_up(&mut self, work: &mut Work, members: &mut Members) {
        if members.give_up_sampling() {
            return;
        } else if work.setup.wire.cursor.is_sequence() {
            // The first event that comes will show exactly what is missing.
            self.was_refused = true;
            return;
        }
        let asked = self.place.cursor.as_ref();
        let next =
            work.setup.earliest().filter(|earliest| asked.is_none_or(|asked| asked.json != earliest.json));
        // The cursor was that of the member furthest behind. The others' may still be good.
        let refused = members.iter().filter_map(|(_, stream)| stream.pending_rank()).min();
        let asked = asked.and_then(|cursor| cursor.rank);
        members.each(work, |stream, out| stream.handle_cursor_refused(out, asked, refused, next));
    }
}
