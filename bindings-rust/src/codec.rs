//! The app's translation of a wire that is not JSON.

use restitch_core::{Input, SocketId};
use serde_json::Value;

use crate::callback::catching;
use crate::{BoxError, MaybeSend, MaybeSync};

/// One WebSocket message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// A text message.
    Text(String),
    /// A binary message.
    Binary(Vec<u8>),
}

/// Translates between messages and a description's frames. It must not block.
pub trait Codec: MaybeSend + MaybeSync + 'static {
    /// The frames in a message. An error costs that message alone, with a gap.
    fn decode(&self, message: Message) -> Result<Vec<Value>, BoxError>;

    /// The message for a frame. After an error, the frame is not sent.
    fn encode(&self, frame: Value) -> Result<Message, BoxError>;
}

/// What the core is told of a message that has arrived.
pub(crate) fn received(codec: Option<&dyn Codec>, socket: SocketId, message: Message) -> Input {
    match (codec, message) {
        (None, Message::Text(text)) => Input::Text { socket, text },
        (None, Message::Binary(bytes)) => Input::Binary { socket, bytes },
        (Some(codec), message) => {
            let frames = catching(|| codec.decode(message)).flatten().map_err(|cause| cause.to_string());
            Input::Decoded {
                socket,
                frames: frames.map(|frames| frames.iter().map(Value::to_string).collect()),
            }
        }
    }
}

/// The message for a frame of the core's, or what the core is told in its place.
pub(crate) fn to_send(codec: Option<&dyn Codec>, socket: SocketId, text: String) -> Result<Message, Input> {
    let Some(codec) = codec else { return Ok(Message::Text(text)) };
    let encoded = catching(|| codec.encode(serde_json::from_str(&text)?)).flatten();
    encoded.map_err(|cause| Input::NotEncoded { socket, text, cause: cause.to_string() })
}
