//! How each wire writes events, and packs frames into messages.

use serde_json::{Value, json};

use super::table::SEPARATOR;
use super::{Broker, Carrier, Follower, Wire};
use crate::ordered::custom::TOPICS;
use crate::{Codec, Network, Socket};

/// A message is the text of one frame, backwards.
pub(super) const BACKWARDS: Codec = Codec {
    decode: |bytes| Ok(vec![backwards(std::str::from_utf8(bytes).map_err(|error| error.to_string())?)]),
    encode: |frame| Ok(backwards(frame)),
};

fn backwards(text: &str) -> String {
    text.chars().rev().collect()
}

pub(super) fn offset(rank: u64) -> String {
    format!("00_{rank:08}")
}

/// Go leaves out each member that is zero or false.
pub(super) fn without_zeros(mut object: Value) -> Value {
    let is_zero = |value: &Value| *value == 0 || *value == false || *value == json!([]);
    object.as_object_mut().expect("it is an object").retain(|_, value| !is_zero(value));
    object
}

impl Broker {
    pub(super) fn data(&self, event: usize) -> Value {
        match self.rows[event].padding {
            0 => json!({ "n": event }),
            padding => json!({ "n": event, "text": "é".repeat(padding / 2) }),
        }
    }

    pub(super) fn has_cursor(&self, event: usize) -> bool {
        !(self.setup.sparse_ids && event % 3 == 2)
    }

    pub(super) fn control(&self, rank: u64, is_up_to_date: bool) -> String {
        let control =
            json!({ "streamNextOffset": offset(rank), "streamCursor": "35", "upToDate": is_up_to_date });
        format!("event: control\ndata:{}\n\n", without_zeros(control))
    }

    /// The frames that carry these events to one follower.
    pub(super) fn frames(&self, socket: Socket, follower: &Follower, events: &[usize]) -> Vec<String> {
        let is_batched = matches!(self.setup.wire, Wire::DurableStreams | Wire::Hub);
        let batches = events.chunks(if is_batched { 7 } else { 1 });
        batches.map(|batch| self.frame(socket, &follower.id, batch)).collect()
    }

    fn frame(&self, socket: Socket, id: &Value, batch: &[usize]) -> String {
        let event = batch[batch.len() - 1];
        let (row, topic, data) = (&self.rows[event], TOPICS[self.history.topics[event]], self.data(event));
        let frame = match self.setup.wire {
            Wire::Sse if self.has_cursor(event) => {
                return format!("event:{topic}\nid:{event}\ndata:{data}\n\n");
            }
            Wire::Sse => return format!("event:{topic}\ndata:{data}\n\n"),
            Wire::DurableStreams => {
                let write = |part: &[usize]| {
                    format!(
                        "event: data\ndata:{}\n\n",
                        Value::from_iter(part.iter().map(|it| self.data(*it)))
                    )
                };
                let control = self.control(row.rank, row.rank == self.head(None));
                return batch.chunks(3).map(write).chain([control]).collect();
            }
            Wire::SocketIo => return format!("42{}", json!([topic, data, format!("o{event}")])),
            Wire::Centrifuge => {
                json!({ "push": { "channel": topic, "pub": { "data": data, "offset": row.rank } } })
            }
            Wire::Trpc => {
                let tracked = json!({ "id": event.to_string(), "data": data });
                json!({ "id": id, "result": { "type": "data", "data": tracked, "id": event.to_string() } })
            }
            Wire::GraphqlWs => json!({ "id": id, "type": "next", "payload": { "data": { "ticks": data } } }),
            Wire::Gateway => {
                let session = &self.sessions[self.peers[&socket].session.expect("it has logged in")];
                json!({ "type": "event", "topic": topic, "seq": event + 1 - session.first_event, "data": data })
            }
            Wire::Hub => {
                let rows =
                    batch.iter().map(|it| json!({ "seq": self.rows[*it].rank, "data": self.data(*it) }));
                json!({ "type": "batch", "topic": topic, "rows": Value::from_iter(rows) })
            }
            Wire::Book if row.is_snapshot => {
                json!({ "type": "snapshot", "topic": topic, "seq": row.rank, "data": data })
            }
            Wire::Book => {
                json!({ "type": "delta", "topic": topic, "seq": row.rank, "previous": row.previous, "data": data })
            }
        };
        frame.to_string()
    }

    /// Sends frames, as many to a message as the wire allows and chance decides.
    pub(super) fn send(&self, net: &mut Network, socket: Socket, frames: Vec<String>) {
        if matches!(self.setup.wire, Wire::Sse | Wire::DurableStreams) {
            let mut bytes = frames.concat().replace('\n', self.setup.line_ending).into_bytes();
            while !bytes.is_empty() {
                let rest = bytes.split_off(net.random.usize(1..=2 * bytes.len()).min(bytes.len()));
                net.send_bytes(socket, std::mem::replace(&mut bytes, rest));
            }
            return;
        }
        let packs = matches!(self.setup.wire, Wire::Centrifuge | Wire::Trpc | Wire::Hub);
        for frames in frames.chunks(if packs { net.random.usize(1..12) } else { 1 }) {
            let message = match self.setup.wire {
                Wire::Hub => frames.join(SEPARATOR) + SEPARATOR,
                Wire::Trpc if frames.len() > 1 => format!("[{}]", frames.join(",")),
                _ => frames.join("\n"),
            };
            match self.setup.carrier {
                Carrier::Text => net.send(socket, message),
                Carrier::Binary => net.send_bytes(socket, message.into_bytes()),
                Carrier::Coded => net.send_bytes(socket, backwards(&message).into_bytes()),
            }
        }
    }

    /// The frame in one of the client's messages.
    pub(super) fn unpack(&self, message: &str) -> String {
        match (self.setup.wire, self.setup.carrier) {
            (Wire::Hub, _) => message.strip_suffix(SEPARATOR).expect("the client ends each frame").to_owned(),
            (_, Carrier::Coded) => backwards(message),
            _ => message.to_owned(),
        }
    }
}
