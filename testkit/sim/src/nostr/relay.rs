//! One model relay.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use negentropy::{Id, Negentropy, NegentropyStorageVector};
use serde_json::{Value, json};

use super::archive::Archive;
use super::event::{Event, Filter, Note, text};
use super::quirks::{Auth, Mishap, Nip77, Purpose, Quirks, Refuses, Verdict};
use crate::{Network, SECOND, Socket};

/// A REQ or an HTTP read.
#[derive(Clone, Debug)]
pub struct Request {
    pub at: u64,
    pub purpose: Purpose,
    pub by_http: bool,
    pub filters: Vec<Filter>,
}

/// What a relay has seen and done.
#[derive(Default)]
pub struct Tally {
    pub requests: Vec<Request>,
    /// Stored events sent.
    pub rows: usize,
    pub capped_replies: usize,
    pub live_before_eose: usize,
    pub over_subscription_limit: usize,
    pub over_rate_limit: usize,
    pub over_list_limit: usize,
    pub over_message_limit: usize,
    pub hidden_rows: usize,
    pub dropped_live: usize,
    pub ranked_replies: usize,
    pub failed_writes: usize,
    pub mishaps: Vec<Mishap>,
    pub reconciliations: usize,
    pub authentications: usize,
    /// A filter has asked for kinds that relays show only to their recipient.
    pub asked_for_private: bool,
    /// The id of each EVENT frame.
    pub submitted: Vec<String>,
}

struct Subscription {
    filters: Vec<Filter>,
    has_eose: bool,
}

#[derive(Default)]
struct Session {
    subscriptions: BTreeMap<String, Subscription>,
    exchanges: BTreeMap<String, Negentropy<'static, NegentropyStorageVector>>,
    authenticated: bool,
    parked: Vec<Value>,
    heard_at: u64,
}

/// Work that waits for an alarm.
enum Job {
    Query(String, Option<Mishap>),
    Eose(String),
    CheckIdle,
}

type Trouble = Box<dyn FnMut(&Request) -> Option<Mishap>>;

pub struct Relay {
    pub url: String,
    pub quirks: Quirks,
    pub archive: Archive,
    pub tally: Tally,
    /// How many of the next live events are sent to no one.
    pub drops_live: usize,
    /// How many of the next EVENT frames meet an error of the relay's own.
    pub fails_writes: usize,
    /// Rows that are never sent.
    hidden: Archive,
    trouble: Trouble,
    sessions: BTreeMap<Socket, Session>,
    recent_frames: VecDeque<u64>,
    jobs: BTreeMap<u64, (Socket, Job)>,
}

fn challenge(socket: Socket) -> String {
    format!("challenge-{socket}")
}

fn unhex(text: &str) -> Vec<u8> {
    let mut bytes = vec![0; text.len() / 2];
    faster_hex::hex_decode(text.as_bytes(), &mut bytes).expect("it is hex");
    bytes
}

impl Relay {
    pub(super) fn new(url: String, quirks: Quirks) -> Self {
        let (archive, tally, sessions, recent_frames, jobs) = Default::default();
        Self {
            url,
            quirks,
            archive,
            tally,
            drops_live: 0,
            fails_writes: 0,
            hidden: Archive::default(),
            trouble: Box::new(|_| None),
            sessions,
            recent_frames,
            jobs,
        }
    }

    /// Decides what goes wrong with each request from now on.
    pub fn set_trouble(&mut self, trouble: impl FnMut(&Request) -> Option<Mishap> + 'static) {
        self.trouble = Box::new(trouble);
    }

    /// The next so many requests of this purpose meet the mishap.
    pub fn spoil(&mut self, purpose: Purpose, mut count: usize, mishap: Mishap) {
        self.set_trouble(move |request| {
            count = count.checked_sub((request.purpose == purpose).then_some(1)?)?;
            Some(mishap)
        });
    }

    pub fn requests(&self, purpose: Purpose) -> impl Iterator<Item = &Request> {
        self.tally.requests.iter().filter(move |request| request.purpose == purpose)
    }

    pub fn open_subscriptions(&self) -> usize {
        self.sessions.values().map(|session| session.subscriptions.len()).sum()
    }

    pub fn publish(&mut self, net: &mut Network, event: &Rc<Event>) {
        if !self.archive.insert(event, net.time()) {
            return;
        }
        self.hide_beside(net, event);
        if self.drops_live > 0 {
            self.drops_live -= 1;
            self.tally.dropped_live += 1;
            return;
        }
        for (socket, session) in &self.sessions {
            for (id, subscription) in &session.subscriptions {
                if subscription.filters.iter().any(|filter| filter.matches(event)) {
                    self.tally.live_before_eose += usize::from(!subscription.has_eose);
                    self.send_event(net, *socket, id, event);
                }
            }
        }
    }

    /// A crowded second has none: with nothing older, no client could tell hidden rows from no rows.
    fn hide_beside(&mut self, net: &mut Network, event: &Event) {
        if self.archive.count_at(event.at) > 5 {
            return self.hidden.clear_second(event.at);
        }
        let note = Note { at: event.at, kind: event.kind, tags: event.tags.clone(), ..Note::at(0) };
        let percent = self.quirks.hidden_percent;
        for _ in (0..3).take_while(|_| percent > 0 && net.random.u8(..100) < percent).collect::<Vec<_>>() {
            self.hidden.insert(&Rc::new(note.clone().with_id(std::array::from_fn(|_| net.random.u8(..)))), 0);
        }
    }

    /// Ends every subscription with CLOSED, or without a word. Returns how many there were.
    pub fn end_subscriptions(&mut self, net: &mut Network, reason: Option<&str>) -> usize {
        let count = self.open_subscriptions();
        for (socket, session) in &mut self.sessions {
            for (id, reason) in
                std::mem::take(&mut session.subscriptions).keys().filter_map(|id| Some((id, reason?)))
            {
                net.send(*socket, json!(["CLOSED", id, reason]).to_string());
            }
        }
        count
    }

    fn send_event(&self, net: &mut Network, socket: Socket, id: &str, event: &Event) {
        let frame = |event: &str| ["[\"EVENT\",\"", id, "\",", event, "]"].concat();
        if self.quirks.forges {
            net.send(socket, frame(&event.forged_json()));
        }
        net.send(socket, frame(&event.json));
    }

    pub(super) fn accept(&mut self, net: &mut Network, socket: Socket) {
        self.sessions.insert(socket, Session { heard_at: net.time(), ..Session::default() });
        self.check_idle(net, socket);
        if self.quirks.auth.is_some() {
            net.send(socket, json!(["AUTH", challenge(socket)]).to_string());
        }
    }

    pub(super) fn disconnect(&mut self, socket: Socket) {
        self.sessions.remove(&socket);
    }

    fn check_idle(&mut self, net: &mut Network, socket: Socket) {
        let Some((session, idle_ms)) = self.sessions.get(&socket).zip(self.quirks.idle_ms) else { return };
        match (session.heard_at + idle_ms).saturating_sub(net.time()) {
            0 => net.close(socket, 1000, "idle"),
            left_ms => self.defer(net, left_ms, socket, Job::CheckIdle),
        }
    }

    pub(super) fn receive_text(&mut self, net: &mut Network, socket: Socket, text: &str) {
        if let Some((_, code)) = self.quirks.longest_message.filter(|longest| text.len() > longest.0) {
            self.tally.over_message_limit += 1;
            return net.close(socket, code, "");
        }
        self.sessions.entry(socket).and_modify(|session| session.heard_at = net.time());
        self.receive(net, socket, serde_json::from_str(text).expect("the client sends JSON"));
    }

    fn receive(&mut self, net: &mut Network, socket: Socket, frame: Value) {
        let Some(session) = self.sessions.get_mut(&socket) else { return };
        let (kind, id) = (text(&frame[0]), frame[1].as_str().unwrap_or_default());
        let gate = self.quirks.auth.filter(|auth| *auth != Auth::Offers && !session.authenticated);
        let reply = match &*kind {
            "AUTH" => return self.authenticate(net, socket, &Event::read(&frame[1])),
            _ if gate == Some(Auth::Parks) => return session.parked.push(frame),
            "CLOSE" => return drop(session.subscriptions.remove(id)),
            "NEG-CLOSE" => return drop(session.exchanges.remove(id)),
            "REQ" | "COUNT" if gate.is_some() => Some(json!(["CLOSED", id, "auth-required: who are you"])),
            "EVENT" if gate.is_some() => {
                Some(json!(["OK", frame[1]["id"], false, "auth-required: who are you"]))
            }
            "NEG-OPEN" if gate.is_some() => Some(json!(["NEG-ERR", id, "auth-required: who are you"])),
            "REQ" => self.subscribe(net, socket, id, &frame.as_array().expect("a frame is a list")[2..]),
            "EVENT" => self.submit(net, Event::read(&frame[1])),
            "COUNT" if self.quirks.counts => {
                let count = self.archive.newest(&Filter::read(&frame[2]), usize::MAX, true).0.len();
                Some(json!(["COUNT", id, { "count": count }]))
            }
            "COUNT" => Some(json!(["NOTICE", "unknown command"])),
            "NEG-OPEN" => self.open_exchange(socket, id, &Filter::read(&frame[2]), &frame[3]),
            "NEG-MSG" => self.reconcile(socket, id, &frame[2]),
            _ => panic!("the client sent an unknown frame: {frame}"),
        };
        if let Some(mut reply) = reply {
            if reply[0] == "CLOSED" {
                reply[2] = (self.quirks.refusal_prefix.to_owned() + &text(&reply[2])).into();
            }
            net.send(socket, reply.to_string());
        }
    }

    fn authenticate(&mut self, net: &mut Network, socket: Socket, event: &Event) {
        let accepted = self.quirks.accepts_auth
            && event.kind == 22_242
            && event.tag("challenge") == Some(&challenge(socket))
            && event.tag("relay") == Some(&self.url);
        let reason = if accepted { "" } else { "restricted: not a member" };
        net.send(socket, json!(["OK", event.id, accepted, reason]).to_string());
        if let Some(session) = self.sessions.get_mut(&socket).filter(|_| accepted) {
            session.authenticated = true;
            self.tally.authentications += 1;
            std::mem::take(&mut session.parked)
                .into_iter()
                .for_each(|frame| self.receive(net, socket, frame));
        }
    }

    fn is_too_fast(&mut self, time: u64) -> bool {
        self.recent_frames.retain(|at| at + 5 * SECOND > time);
        let too_fast = self.recent_frames.len() >= self.quirks.max_frames;
        self.recent_frames.extend((!too_fast).then_some(time));
        self.tally.over_rate_limit += usize::from(too_fast);
        too_fast
    }

    fn submit(&mut self, net: &mut Network, event: Event) -> Option<Value> {
        self.tally.submitted.push(event.id.clone());
        if self.is_too_fast(net.time()) {
            return Some(json!(["NOTICE", "rate-limited: slow down"]));
        }
        if self.fails_writes > 0 {
            (self.fails_writes, self.tally.failed_writes) =
                (self.fails_writes - 1, self.tally.failed_writes + 1);
            return Some(json!(["OK", event.id, false, "error: could not connect to the database"]));
        }
        match self.quirks.verdict {
            Verdict::Silent => None,
            Verdict::Reject(reason) => Some(json!(["OK", event.id, false, reason])),
            Verdict::Accept => {
                let reply = json!(["OK", event.id, true, ""]);
                self.publish(net, &Rc::new(event));
                Some(reply)
            }
        }
    }

    fn log(&mut self, time: u64, filters: &[Filter], by_http: bool) -> Option<Mishap> {
        let purpose = if by_http { Purpose::Page } else { Purpose::of(filters) };
        let request = Request { at: time, purpose, by_http, filters: filters.to_vec() };
        let is_private = |filter: &Filter| match &filter.kinds {
            Some(kinds) => kinds.contains(&4) || kinds.contains(&1059),
            None => filter.tags.iter().any(|tag| tag.0 == "p"),
        };
        self.tally.asked_for_private |= filters.iter().any(is_private);
        let mishap = (self.trouble)(&request);
        self.tally.requests.push(request);
        self.tally.mishaps.extend(mishap);
        mishap
    }

    fn subscribe(&mut self, net: &mut Network, socket: Socket, id: &str, filters: &[Value]) -> Option<Value> {
        let refuses = self.quirks.refuses;
        let refusal = |reason: &str| match refuses {
            Refuses::ByClosed => Some(json!(["CLOSED", id, reason])),
            Refuses::ByNotice => Some(json!(["NOTICE", reason])),
        };
        if self.is_too_fast(net.time()) {
            return refusal("rate-limited: quota exceeded; retry in 3s");
        }
        if self.sessions[&socket].subscriptions.len() >= self.quirks.max_subscriptions {
            self.tally.over_subscription_limit += 1;
            return refusal("error: too many subscriptions");
        }
        let mut filters: Vec<_> = filters.iter().map(Filter::read).collect();
        if filters.iter().any(|filter| self.refuses_list(filter) == Some(Refuses::ByClosed)) {
            self.tally.over_list_limit += 1;
            return Some(json!(["CLOSED", id, "invalid: the filter is too large"]));
        }
        let mishap = match self.log(net.time(), &filters, false) {
            Some(Mishap::Ignore) => return None,
            Some(Mishap::Close(reason)) => return Some(json!(["CLOSED", id, reason])),
            mishap => mishap,
        };
        for until in filters.iter_mut().filter_map(|filter| filter.until.as_mut()) {
            *until = until.saturating_sub(self.quirks.exclusive_until.into());
        }
        let subscription = Subscription { filters, has_eose: false };
        self.sessions.get_mut(&socket)?.subscriptions.insert(id.to_owned(), subscription);
        self.defer(net, self.quirks.query_ms, socket, Job::Query(id.to_owned(), mishap));
        None
    }

    fn refuses_list(&self, filter: &Filter) -> Option<Refuses> {
        self.quirks.longest_list.filter(|longest| filter.longest_list() > longest.0).map(|longest| longest.1)
    }

    fn defer(&mut self, net: &mut Network, delay_ms: u64, socket: Socket, job: Job) {
        let tag = net.random.u64(..);
        self.jobs.insert(tag, (socket, job));
        net.alarm(delay_ms, tag);
    }

    pub(super) fn alarm(&mut self, net: &mut Network, tag: u64) {
        match self.jobs.remove(&tag) {
            Some((socket, Job::Query(id, mishap))) => _ = self.answer(net, socket, id, mishap),
            Some((socket, Job::Eose(frame))) => net.send(socket, frame),
            Some((socket, Job::CheckIdle)) => self.check_idle(net, socket),
            None => {}
        }
    }

    fn select(&mut self, filter: &Filter, ties_by_arrival: bool) -> (Vec<Rc<Event>>, bool) {
        let limit = filter.limit.unwrap_or(usize::MAX);
        let (rows, more) = self.archive.newest(filter, limit.min(self.quirks.cap), ties_by_arrival);
        self.tally.rows += rows.len();
        self.tally.capped_replies += usize::from(more && rows.len() == self.quirks.cap);
        (rows, more)
    }

    /// The stored rows of a REQ's filter, with every quirk of the relay's queries.
    fn query(&mut self, filter: &Filter, room: usize) -> (Vec<Rc<Event>>, bool) {
        let Quirks { cap, ties_by_arrival, .. } = self.quirks;
        let asked = filter.limit.unwrap_or(usize::MAX);
        let limit =
            if self.quirks.quarters_large_limits && asked > cap { cap / 4 } else { asked.min(cap) }.min(room);
        let tags = if self.quirks.loose_tags { Vec::new() } else { filter.tags.clone() };
        let filter = &Filter { limit: Some(limit), tags, ..filter.clone() };
        if filter.is_search && self.quirks.ranks_searches {
            let (mut rows, _) = self.archive.newest(filter, usize::MAX, false);
            rows.sort_by(|a, b| a.id.cmp(&b.id));
            self.tally.ranked_replies += usize::from(rows.len() > 1);
            let more = rows.len() > limit;
            rows.truncate(limit);
            return (rows, more);
        }
        let (mut rows, mut more) = self.select(filter, ties_by_arrival);
        let (hidden, _) = self.hidden.newest(filter, limit, false);
        let ahead_of = |row: &Event| hidden.iter().filter(|other| other.at > row.at).count();
        let shown = rows.iter().enumerate().take_while(|(place, row)| place + ahead_of(row) < limit).count();
        (self.tally.hidden_rows, more) =
            (self.tally.hidden_rows + rows.len() - shown, more || shown < rows.len());
        rows.truncate(shown);
        (rows, more)
    }

    fn answer(
        &mut self,
        net: &mut Network,
        socket: Socket,
        id: String,
        mishap: Option<Mishap>,
    ) -> Option<()> {
        let subscription = self.sessions.get_mut(&socket)?.subscriptions.get_mut(&id)?;
        subscription.has_eose = true;
        let mut eose = vec![json!("EOSE"), json!(id)];
        if mishap == Some(Mishap::FailQuietly) {
            net.send(socket, json!(["NOTICE", "error: the query failed"]).to_string());
        } else {
            let (mut withheld, mut room) =
                (false, if self.quirks.shares_cap { self.quirks.cap } else { usize::MAX });
            self.quirks.remark.inspect(|remark| net.send(socket, json!(["NOTICE", remark]).to_string()));
            for filter in subscription.filters.clone() {
                if self.refuses_list(&filter).is_some() {
                    self.tally.over_list_limit += 1;
                    net.send(socket, json!(["NOTICE", "too many values"]).to_string());
                    continue;
                }
                let (rows, more) = self.query(&filter, room);
                room -= rows.len();
                rows.iter().for_each(|event| self.send_event(net, socket, &id, event));
                withheld |= more;
            }
            eose.extend(self.quirks.hints.then(|| json!([if withheld { "more" } else { "finish" }])));
        }
        let eose = Value::from(eose).to_string();
        match mishap {
            Some(Mishap::NoEose) => {}
            Some(Mishap::LateEose(delay_ms)) => self.defer(net, delay_ms, socket, Job::Eose(eose)),
            _ => net.send(socket, eose),
        }
        Some(())
    }

    /// One page in relay order, from an event-id cursor.
    pub(super) fn read_by_http(&mut self, time: u64, filter: &Value) -> Result<String, Mishap> {
        let filter = [Filter::read(filter)];
        self.log(time, &filter, true).map_or(Ok(()), Err)?;
        let (rows, _) = self.select(&filter[0], false);
        Ok(format!("[{}]", rows.iter().map(|event| &*event.json).collect::<Vec<_>>().join(",")))
    }

    fn open_exchange(&mut self, socket: Socket, id: &str, filter: &Filter, message: &Value) -> Option<Value> {
        self.tally.reconciliations += 1;
        match self.quirks.nip77 {
            Nip77::Supported => {}
            Nip77::Errs => return Some(json!(["NEG-ERR", id, "blocked: too many records"])),
            Nip77::Notices => return Some(json!(["NOTICE", "unknown command"])),
            Nip77::Silent => return None,
        }
        let mut storage = NegentropyStorageVector::new();
        // A query that fails reconciles as an empty set.
        let most = if self.refuses_list(filter).is_some() { 0 } else { usize::MAX };
        for event in self.archive.newest(filter, most, true).0 {
            let id = Id::from_slice(&unhex(&event.id)).expect("an id has 32 bytes");
            storage.insert(event.at, id).expect("the storage is open");
        }
        storage.seal().expect("the storage is open");
        let exchange = Negentropy::owned(storage, 0).expect("no frame limit is a valid one");
        self.sessions.get_mut(&socket)?.exchanges.insert(id.to_owned(), exchange);
        self.reconcile(socket, id, message)
    }

    fn reconcile(&mut self, socket: Socket, id: &str, message: &Value) -> Option<Value> {
        let exchange = self.sessions.get_mut(&socket)?.exchanges.get_mut(id)?;
        let reply = exchange.reconcile(&unhex(&text(message))).expect("the client speaks NIP-77");
        Some(json!(["NEG-MSG", id, faster_hex::hex_string(&reply)]))
    }
}
