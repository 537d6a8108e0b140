//! One WebSocket on tokio, from its dial to its hang-up.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::{Either, join, select};
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use restitch_core::{Close, Input, SocketId, Target};
use tokio::sync::{mpsc, watch};
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::handshake::{WebSocket, lost, open};
use crate::callback::catching_async;
use crate::codec::{self, Codec};
use crate::host::Link;
use crate::platform::event_stream::hung_up;

/// A message up to this size is read even if it is over `max_frame_bytes`. The core can then skip it
/// without a reconnect.
const READABLE_BYTES: u64 = 16 << 20;
const READ_BUFFER_BYTES: usize = 32 << 10;
/// The messages that have arrived go to the core together, up to these bounds.
const BATCH_MESSAGES: usize = 64;
const BATCH_BYTES: usize = 128 << 10;
/// How long the last messages and the close handshake may keep a socket.
const CLOSE_GRACE: Duration = Duration::from_secs(1);
/// The code of a close frame that has none.
const NO_STATUS: u16 = 1005;

/// Dropping it hangs up.
pub(crate) struct Socket {
    outgoing: mpsc::UnboundedSender<Message>,
    is_paused: watch::Sender<bool>,
}

impl Socket {
    /// Returns the task that does the work, too.
    pub fn dial(
        link: Arc<Link>,
        id: SocketId,
        target: Target,
        max_frame_bytes: Option<u64>,
    ) -> (Self, impl Future<Output = ()> + Send + 'static) {
        let longest = usize::try_from(max_frame_bytes.unwrap_or(0).max(READABLE_BYTES)).ok();
        let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER_BYTES);
        let config = config.max_message_size(longest).max_frame_size(longest);
        let (outgoing, queue) = mpsc::unbounded_channel();
        let (is_paused, pauses) = watch::channel(false);
        let task = async move {
            let serving = serve(&link, id, open(target, config), queue, pauses);
            if let Err(close) = catching_async(serving).await.unwrap_or_else(|panic| Err(lost(panic))) {
                link.handle(Input::Closed { socket: id, close });
            }
        };
        (Self { outgoing, is_paused }, task)
    }

    pub fn send(&self, message: codec::Message) {
        _ = self.outgoing.send(match message {
            codec::Message::Text(text) => Message::text(text),
            codec::Message::Binary(bytes) => Message::binary(bytes),
        });
    }

    pub fn ping(&self) {
        _ = self.outgoing.send(Message::Ping(Default::default()));
    }

    pub fn pause_reads(&self, is_paused: bool) {
        self.is_paused.send_replace(is_paused);
    }
}

/// Fails if the dial does. The reader tells of a later end.
async fn serve(
    link: &Link,
    socket: SocketId,
    opening: impl Future<Output = Result<WebSocket, Close>>,
    queue: mpsc::UnboundedReceiver<Message>,
    pauses: watch::Receiver<bool>,
) -> Result<(), Close> {
    let mut hanging_up = pin!(hung_up(pauses.clone()));
    let (sink, stream) = match select(pin!(opening), &mut hanging_up).await {
        Either::Left((opened, _)) => opened?.split(),
        Either::Right(_) => return Ok(()),
    };
    link.handle(Input::Opened { socket, can_pause: true, can_ping: true });
    // Each goes on while the other is stuck, so that a server which is not reading can still be heard.
    let talking = join(read(link, socket, stream, pauses), write(sink, queue));
    let giving_up = async {
        hanging_up.await;
        tokio::time::sleep(CLOSE_GRACE).await;
    };
    select(pin!(talking), pin!(giving_up)).await;
    Ok(())
}

/// A failure is left to the reader, which first gets what the server has sent.
async fn write(mut sink: SplitSink<WebSocket, Message>, mut queue: mpsc::UnboundedReceiver<Message>) {
    while let Some(message) = queue.recv().await {
        if sink.send(message).await.is_err() {
            return;
        }
    }
    _ = sink.send(Message::Close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() }))).await;
    _ = sink.flush().await;
}

async fn read(
    link: &Link,
    socket: SocketId,
    mut stream: SplitStream<WebSocket>,
    mut pauses: watch::Receiver<bool>,
) {
    let (mut inputs, codec) = (Vec::new(), link.host().calls().codec());
    loop {
        // After a hang-up this returns at once, so that the server's close frame is read.
        _ = pauses.wait_for(|is_paused| !is_paused).await;
        let has_more = poll_fn(|cx| {
            let mut bytes = 0;
            while inputs.len() < BATCH_MESSAGES && bytes < BATCH_BYTES {
                let Poll::Ready(message) = stream.poll_next_unpin(cx) else {
                    return if inputs.is_empty() { Poll::Pending } else { Poll::Ready(false) };
                };
                bytes += message.iter().flatten().map(Message::len).sum::<usize>();
                inputs.push(input_of(codec.as_deref(), socket, message));
                if has_closed(&inputs) {
                    break;
                }
            }
            Poll::Ready(true)
        })
        .await;
        let is_last = has_closed(&inputs);
        _ = link.enter(|driver| driver.handle_all(inputs.drain(..)));
        if is_last {
            return;
        }
        if has_more {
            tokio::task::yield_now().await;
        }
    }
}

fn has_closed(inputs: &[Input]) -> bool {
    matches!(inputs.last(), Some(Input::Closed { .. }))
}

fn input_of(codec: Option<&dyn Codec>, socket: SocketId, message: Option<Result<Message, Error>>) -> Input {
    let received = |message| codec::received(codec, socket, message);
    let close = match message {
        Some(Ok(Message::Text(text))) => return received(codec::Message::Text(text.as_str().to_owned())),
        Some(Ok(message @ (Message::Binary(_) | Message::Frame(_)))) => {
            return received(codec::Message::Binary(message.into_data().to_vec()));
        }
        Some(Ok(Message::Ping(_) | Message::Pong(_))) => return Input::Heartbeat { socket },
        Some(Ok(Message::Close(Some(frame)))) => Close { code: frame.code.into(), ..lost(frame.reason) },
        Some(Ok(Message::Close(None))) => Close { code: NO_STATUS, ..Close::default() },
        Some(Err(Error::Capacity(_))) => Close::oversized_frame(),
        Some(Err(error)) => lost(error),
        None => lost("the connection ended"),
    };
    Input::Closed { socket, close }
}
