// A protocol for a server that sends each message back, and a codec for it.

use restitch::BoxError;
use restitch::custom::{Codec, Message};
use serde_json::Value;

/// Each write comes back as an event.
pub const ECHO: &str = r#"{
    "write": { "send": { "topic": "{topic}", "say": "{value}" } },
    "event": { "topic": "topic", "data": "say" }
}"#;

/// JSON with every bit flipped, which is not UTF-8.
pub struct Flipped;

fn flipped(bytes: Vec<u8>) -> Vec<u8> {
    bytes.into_iter().map(|byte| !byte).collect()
}

impl Codec for Flipped {
    fn decode(&self, message: Message) -> Result<Vec<Value>, BoxError> {
        let Message::Binary(bytes) = message else { return Err("text".into()) };
        let frame: Value = serde_json::from_slice(&flipped(bytes))?;
        match frame["say"].as_str() {
            Some("unreadable") => Err("cannot read that".into()),
            Some("shocking") => panic!("will not read that"),
            Some("twice") => Ok(vec![frame; 2]),
            _ => Ok(vec![frame]),
        }
    }

    fn encode(&self, frame: Value) -> Result<Message, BoxError> {
        if frame["say"] == "unspeakable" {
            return Err("cannot say that".into());
        }
        Ok(Message::Binary(flipped(frame.to_string().into_bytes())))
    }
}
