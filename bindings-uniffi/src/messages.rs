//! A WebSocket's messages, from a face's batch and through the app's codec to the core's inputs.

use restitch_core::{Input, SocketId};

use crate::bytes::Bytes;
use crate::foreign::NativeCodec;

/// Set in the length of a binary message.
const BINARY_BIT: u32 = 1 << 31;

/// One WebSocket message.
#[derive(uniffi::Enum)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum NativeMessage {
    Text { text: String },
    Binary { bytes: Bytes },
}

/// Reads what `NativeClient::socket_frames` takes. It may run the app's code.
pub(crate) fn read_batch(socket: SocketId, mut batch: &[u8], codec: Option<&dyn NativeCodec>) -> Vec<Input> {
    let mut inputs = Vec::new();
    while let Some((head, tail)) = batch.split_first_chunk()
        && let head = u32::from_le_bytes(*head)
        && let Some((bytes, tail)) = tail.split_at_checked((head & !BINARY_BIT) as usize)
    {
        let is_binary = head & BINARY_BIT != 0;
        let text = if is_binary { None } else { str::from_utf8(bytes).ok().map(str::to_owned) };
        inputs.push(match (text, codec) {
            (Some(text), None) => Input::Text { socket, text },
            (None, None) => Input::Binary { socket, bytes: bytes.to_vec() },
            (Some(text), Some(codec)) => decode(socket, NativeMessage::Text { text }, codec),
            (None, Some(codec)) if is_binary => {
                decode(socket, NativeMessage::Binary { bytes: Bytes(bytes.to_vec()) }, codec)
            }
            (None, Some(_)) => {
                let cause = String::from("the transport called onBinary without the message's bytes");
                Input::Decoded { socket, frames: Err(cause) }
            }
        });
        batch = tail;
    }
    inputs
}

fn decode(socket: SocketId, message: NativeMessage, codec: &dyn NativeCodec) -> Input {
    Input::Decoded { socket, frames: codec.decode(message).map_err(|thrown| thrown.into_fault().message) }
}
