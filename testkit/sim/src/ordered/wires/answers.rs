//! What each wire answers to a dial and to the client's frames.

use restitch_core::{Close, Target};
use serde_json::{Value, json};

use super::frames::without_zeros;
use super::table::NAMED_BEAT_MS;
use super::{Alarm, Broker, Session, Wire};
use crate::ordered::custom::TOPICS;
use crate::ordered::query;
use crate::{MINUTE, Network, Socket};

/// How long Socket.IO keeps a session and its packets.
const SESSION_MS: u64 = 2 * MINUTE;

/// Frames to send. An error is the HTTP status or close code that ends the connection.
type Answer = Result<Vec<String>, u16>;

fn say(frame: Value) -> Answer {
    Ok(vec![frame.to_string()])
}

fn topic_of(name: &Value) -> usize {
    TOPICS.iter().position(|topic| name == topic).expect("the client names a topic as the app did")
}

/// The number at the end of a cursor or a session's name.
pub(super) fn number_in(text: &str) -> u64 {
    let digits = text.rsplit(|character: char| !character.is_ascii_digit()).next();
    digits.and_then(|digits| digits.parse().ok()).expect("the client sends a value as it came")
}

fn place_in(value: &Value) -> Option<usize> {
    (!value.is_null()).then(|| number_in(value.as_str().expect("it came as text")) as usize)
}

impl Broker {
    pub(super) fn answer_dial(&mut self, socket: Socket, target: &Target) -> Answer {
        let parameter = |name| query(&target.url, name).pop();
        match self.setup.wire {
            Wire::Sse => {
                let last =
                    target.headers.iter().find(|header| header.0.eq_ignore_ascii_case("last-event-id"));
                let replay =
                    self.resume(None, last.map(|header| number_in(&header.1) as usize)).ok_or(410_u16)?;
                Ok([vec!["retry:2000\n\n".into()], self.follow(socket, None, &Value::Null, &replay)].concat())
            }
            Wire::DurableStreams if parameter("live").as_deref() != Some("sse") => Err(400),
            Wire::DurableStreams => self.read_stream(socket, &parameter("offset").ok_or(400_u16)?),
            Wire::SocketIo if !target.url.contains("/socket.io/?") || parameter("EIO").is_none() => Err(400),
            Wire::SocketIo => Ok(vec![r#"0{"sid":"e1","pingInterval":25000,"pingTimeout":20000}"#.into()]),
            Wire::GraphqlWs if target.protocols != ["graphql-transport-ws"] => Err(400),
            Wire::Gateway => say(json!({ "type": "greeting", "beatMs": NAMED_BEAT_MS })),
            _ => Ok(vec![]),
        }
    }

    pub(super) fn answer(&mut self, net: &mut Network, socket: Socket, text: &str) -> Answer {
        let frame = || serde_json::from_str::<Value>(text).expect("the client sends JSON");
        match (self.setup.wire, text) {
            (Wire::SocketIo, "3") | (Wire::Trpc, "PONG") | (Wire::Centrifuge, "{}") => Ok(vec![]),
            (Wire::Trpc, "PING") => Ok(vec!["PONG".into()]),
            (Wire::SocketIo, _) => {
                self.socket_io(net, socket, text.strip_prefix("40").ok_or(Close::NO_CODE)?)
            }
            (Wire::Centrifuge, _) => self.centrifuge(net, socket, &frame()),
            (Wire::Trpc, _) => self.trpc(net, socket, &frame()),
            (Wire::GraphqlWs, _) => self.graphql(net, socket, &frame()),
            (Wire::Gateway, _) => self.gateway(socket, &frame()),
            _ => self.hub_or_book(net, socket, &frame()),
        }
    }

    /// The replay for a cursor that is an event's number. Nothing if the cursor is refused.
    fn resume(&mut self, stream: Option<usize>, last: Option<usize>) -> Option<Vec<usize>> {
        let Some(last) = last else {
            self.start_from_now(stream);
            return Some(vec![]);
        };
        self.after_event(stream, last).or_else(|| {
            self.refuse_cursor();
            None
        })
    }

    fn is_failing(&mut self, net: &Network, topic: usize) -> bool {
        let is_failing = topic == 1 && net.time() < self.failing_until;
        self.history.fired.extend(is_failing.then_some("refused topic"));
        is_failing
    }

    fn is_in_use(&mut self, socket: Socket, id: &Value) -> bool {
        self.peer(socket).followers.iter().any(|follower| follower.id == *id)
    }

    /// Says whether there was such a follower.
    fn unfollow(&mut self, socket: Socket, id: &Value) -> bool {
        let was_in_use = self.is_in_use(socket, id);
        self.peer(socket).followers.retain(|follower| follower.id != *id);
        was_in_use
    }

    fn open_session(&mut self, socket: Socket) -> usize {
        self.start_from_now(None);
        self.sessions.push(Session { epoch: self.epoch, first_event: self.rows.len(), left_at: None });
        self.join_session(socket, self.sessions.len() - 1, &[]);
        self.sessions.len() - 1
    }

    fn join_session(&mut self, socket: Socket, session: usize, replay: &[usize]) -> Vec<String> {
        self.peer(socket).session = Some(session);
        self.follow(socket, None, &Value::Null, replay)
    }

    /// An offset past the tail is accepted, and the control event then names the tail.
    fn read_stream(&mut self, socket: Socket, offset: &str) -> Answer {
        let rank = if offset == "-1" { 0 } else { number_in(offset) };
        let (gone, kept) = self.after(None, rank);
        if !gone.is_empty() && offset != "-1" {
            self.refuse_cursor();
            return Err(410);
        }
        if rank == 0 {
            self.read_from_start_in = self.epoch;
        }
        // An offset of the old stream is good in the new one, and all that it could be checked against has expired.
        let is_old_offset = self.rows.iter().any(|row| row.epoch < self.epoch && row.rank == rank);
        let passed = self.events(None).rfind(|event| self.rows[*event].rank <= rank);
        if let Some(last) =
            passed.filter(|last| is_old_offset && rank <= self.head(None) && *last < self.kept_from)
        {
            self.unverifiable_before = last + 1;
        }
        let frames = self.follow(socket, None, &Value::Null, &kept);
        Ok(if kept.is_empty() { vec![self.control(self.head(None), true)] } else { frames })
    }

    fn socket_io(&mut self, net: &Network, socket: Socket, packet: &str) -> Answer {
        let login: Value = serde_json::from_str(packet.trim_start_matches(['/', ','])).unwrap_or_default();
        let answer = |session: usize| format!(r#"40{{"sid":"s{session}","pid":"p{session}"}}"#);
        if let Some(session) = place_in(&login["pid"]) {
            let is_recent = |time: u64| net.time() < time + SESSION_MS;
            let is_kept = |event: &usize| *event >= self.kept_from && is_recent(self.history.times[*event]);
            let last = place_in(&login["offset"]).filter(is_kept);
            let replay = last.and_then(|last| self.after_event(None, last));
            let Session { epoch, left_at, .. } = self.sessions[session];
            let is_held = self.peers.values().any(|peer| peer.session == Some(session));
            match replay.filter(|_| epoch == self.epoch) {
                Some(replay) if left_at.is_some_and(is_recent) => {
                    return Ok([self.join_session(socket, session, &replay), vec![answer(session)]].concat());
                }
                // The same login will succeed once the server has found the old socket dead.
                Some(_) if is_held => _ = self.history.fired.insert("early resume"),
                _ => self.refuse_cursor(),
            }
        }
        Ok(vec![answer(self.open_session(socket))])
    }

    fn centrifuge(&mut self, net: &Network, socket: Socket, frame: &Value) -> Answer {
        let (id, request) = (&frame["id"], &frame["subscribe"]);
        if frame["connect"].is_object() {
            self.peer(socket).has_logged_in = true;
            return say(json!({ "id": id, "connect": { "client": "c", "ping": 25, "pong": true } }));
        } else if !self.peer(socket).has_logged_in {
            return Err(3501);
        } else if request.is_null() {
            self.unfollow(socket, &frame["unsubscribe"]["channel"]);
            return say(json!({ "id": id, "unsubscribe": {} }));
        }
        let topic = topic_of(&request["channel"]);
        if self.is_in_use(socket, &request["channel"]) {
            return say(json!({ "id": id, "error": { "code": 105, "message": "already subscribed" } }));
        } else if self.is_failing(net, topic) {
            return say(
                json!({ "id": id, "error": { "code": 100, "message": "internal", "temporary": true } }),
            );
        }
        let (head, epoch) = (self.head(Some(topic)), format!("e{}", self.epoch));
        let rank = request.get("offset").map_or(Some(0), Value::as_u64).ok_or(3501_u16)?;
        let (gone, kept) = self.after(Some(topic), rank);
        let is_same_epoch = request.get("epoch").is_none_or(|asked| *asked == epoch);
        let is_recovering = request["recover"] == true;
        let is_recovered = is_recovering && is_same_epoch && gone.is_empty() && rank <= head;
        if is_recovering && !is_recovered {
            self.refuse_cursor();
            // It gives all that follows an offset or nothing, and does not say where its history begins.
            if self.events(Some(topic)).any(|event| event < self.kept_from) {
                self.start_from_now(Some(topic));
            }
        }
        let missed = kept.iter().filter(|_| is_recovered);
        let missed =
            missed.map(|event| json!({ "data": self.data(*event), "offset": self.rows[*event].rank }));
        let result = without_zeros(json!({
            "recoverable": true,
            "epoch": epoch,
            "offset": if is_recovered { rank } else { head },
            "was_recovering": is_recovering,
            "recovered": is_recovered,
            "publications": Value::from_iter(missed),
        }));
        self.follow(socket, Some(topic), &request["channel"], &[]);
        say(json!({ "id": id, "subscribe": result }))
    }

    fn trpc(&mut self, net: &Network, socket: Socket, frame: &Value) -> Answer {
        let (id, method) = (&frame["id"], &frame["method"]);
        let result = |kind: &str| json!({ "id": id, "result": { "type": kind } }).to_string();
        let error = |code: &str| {
            json!({ "id": id, "error": { "message": code, "data": { "code": code } } }).to_string()
        };
        if !std::mem::replace(&mut self.peer(socket).has_logged_in, true) {
            return if method == "connectionParams" { Ok(vec![]) } else { Err(1011) };
        } else if method == "subscription.stop" {
            return Ok(Vec::from_iter(self.unfollow(socket, id).then(|| result("stopped"))));
        } else if self.is_in_use(socket, id) {
            return Ok(vec![error("BAD_REQUEST")]);
        }
        let topic = topic_of(&frame["params"]["path"]);
        let last = place_in(&frame["params"]["lastEventId"]);
        let rest = match (!self.is_failing(net, topic)).then(|| self.resume(Some(topic), last)).flatten() {
            Some(replay) => self.follow(socket, Some(topic), id, &replay),
            None => vec![error("INTERNAL_SERVER_ERROR"), result("stopped")],
        };
        Ok([vec![result("started")], rest].concat())
    }

    fn graphql(&mut self, net: &Network, socket: Socket, frame: &Value) -> Answer {
        let (id, variables) = (&frame["id"], &frame["payload"]["variables"]);
        match frame["type"].as_str().ok_or(4400_u16)? {
            "connection_init" if std::mem::replace(&mut self.peer(socket).has_logged_in, true) => Err(4429),
            "connection_init" => say(json!({ "type": "connection_ack" })),
            "ping" => say(json!({ "type": "pong" })),
            _ if !id.is_string() => Err(4400),
            "complete" => {
                self.unfollow(socket, id);
                Ok(vec![])
            }
            _ if !self.peer(socket).has_logged_in => Err(4401),
            _ if self.is_in_use(socket, id) => Err(4409),
            _ => {
                let topic = topic_of(&variables["room"]);
                let last =
                    variables.get("after").map(|it| it.as_u64().expect("it came as a number") as usize);
                match (!self.is_failing(net, topic)).then(|| self.resume(Some(topic), last)).flatten() {
                    Some(replay) => Ok(self.follow(socket, Some(topic), id, &replay)),
                    None => {
                        say(json!({ "id": id, "type": "error", "payload": [{ "message": "it failed" }] }))
                    }
                }
            }
        }
    }

    fn gateway(&mut self, socket: Socket, frame: &Value) -> Answer {
        match frame["op"].as_str().ok_or(4002_u16)? {
            "ping" => say(json!({ "type": "pong" })),
            _ if self.peer(socket).session.is_some() => Err(4005),
            "identify" => {
                say(json!({ "type": "ready", "session": format!("s{}", self.open_session(socket)) }))
            }
            _ => {
                let session = place_in(&frame["session"]).expect("a resume names its session");
                let seq = frame["seq"].as_u64().expect("it came as a number") as usize;
                let last = self.sessions[session].first_event + seq - 1;
                assert!(last < self.rows.len(), "session {session} has no event {seq}");
                let Some(replay) = self.resume(None, Some(last)) else {
                    return say(json!({ "type": "invalid" }));
                };
                Ok([self.join_session(socket, session, &replay), say(json!({ "type": "resumed" }))?].concat())
            }
        }
    }

    fn hub_or_book(&mut self, net: &mut Network, socket: Socket, frame: &Value) -> Answer {
        let (id, name) = (&frame["id"], &frame["topic"]);
        match frame["op"].as_str().ok_or(4002_u16)? {
            "ping" => say(json!({ "type": "pong" })),
            "hello" => say(json!({ "re": id, "beatSeconds": NAMED_BEAT_MS / 1000 })),
            "unsub" => {
                self.unfollow(socket, name);
                Ok(vec![])
            }
            _ if self.is_failing(net, topic_of(name)) => say(json!({ "re": id, "type": "error" })),
            // The answer is slow, so newer deltas overtake it.
            "read" => {
                let snapshot = self.add_snapshot(net, topic_of(name));
                let reply = json!({ "re": id, "seq": self.rows[snapshot].rank, "data": self.data(snapshot) });
                let delay_ms = net.random.u64(0..900);
                self.set_alarm(net, delay_ms, Alarm::Send(socket, reply.to_string()));
                Ok(vec![])
            }
            _ => {
                let topic = topic_of(name);
                let is_same_epoch = frame.get("epoch").is_none_or(|epoch| *epoch == self.epoch);
                let replay = match frame["after"].as_u64() {
                    Some(rank) if is_same_epoch => self.after(Some(topic), rank).1,
                    _ if self.setup.wire == Wire::Book && !self.setup.by_read => {
                        vec![self.add_snapshot(net, topic)]
                    }
                    _ => vec![],
                };
                self.unfollow(socket, name);
                let reply = say(json!({ "re": id, "head": self.head(Some(topic)), "epoch": self.epoch }))?;
                Ok([reply, self.follow(socket, Some(topic), name, &replay)].concat())
            }
        }
    }
}
