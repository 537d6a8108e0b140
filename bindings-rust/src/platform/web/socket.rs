//! One of the browser's WebSockets, from its dial to its hang-up.

use std::sync::Arc;

use js_sys::{Array, Uint8Array};
use restitch_core::{Close, Input, SocketId, Target};
use tokio::sync::mpsc;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{BinaryType, CloseEvent, Event, MessageEvent, WebSocket};

use super::describe;
use super::listener::Listener;
use crate::codec::{self, Message};
use crate::host::Link;

/// Dropping it hangs up.
pub(crate) struct Socket(mpsc::UnboundedSender<Message>);

impl Socket {
    /// Returns the task that does the work, too. A browser sets its own bound on a message's size.
    pub fn dial(
        link: Arc<Link>,
        id: SocketId,
        target: Target,
        _max_frame_bytes: Option<u64>,
    ) -> (Self, impl Future<Output = ()> + 'static) {
        let (outgoing, queue) = mpsc::unbounded_channel();
        let task = async move {
            match create(&target) {
                Ok(socket) => serve(&link, id, &socket, queue).await,
                Err(reason) => link.handle(lost(id, reason)),
            }
        };
        (Self(outgoing), task)
    }

    pub fn send(&self, message: Message) {
        _ = self.0.send(message);
    }

    /// A browser cannot ping, and the core has been told so.
    pub fn ping(&self) {}

    /// A browser cannot pause, and the core has been told so.
    pub fn pause_reads(&self, _is_paused: bool) {}
}

fn lost(socket: SocketId, reason: String) -> Input {
    Input::Closed { socket, close: Close { code: Close::NO_CODE, reason, ..Close::default() } }
}

fn create(Target { url, headers, protocols, .. }: &Target) -> Result<WebSocket, String> {
    if !headers.is_empty() {
        return Err("a browser cannot send headers; put the token in `url` or `protocols`".into());
    }
    let protocols: Array = protocols.iter().map(JsValue::from).collect();
    let socket =
        WebSocket::new_with_str_sequence(url, &protocols).map_err(|thrown| describe(&thrown, url))?;
    if socket.ready_state() > WebSocket::OPEN {
        return Err("the socket closed at once; check the Content-Security-Policy's connect-src".into());
    }
    socket.set_binary_type(BinaryType::Arraybuffer);
    Ok(socket)
}

async fn serve(
    link: &Arc<Link>,
    id: SocketId,
    socket: &WebSocket,
    mut queue: mpsc::UnboundedReceiver<Message>,
) {
    let _listeners = ["open", "message", "close", "error"].map(|name| {
        let link = Arc::clone(link);
        Listener::new(socket, name, move |event| link.handle(input_of(&link, id, name, event)))
    });
    while let Some(message) = queue.recv().await {
        // If this fails, a close event is on its way and says more.
        _ = match message {
            Message::Text(text) => socket.send_with_str(&text),
            Message::Binary(bytes) => socket.send_with_u8_array(&bytes),
        };
    }
    _ = socket.close_with_code(Close::NORMAL);
}

fn input_of(link: &Link, socket: SocketId, name: &str, event: Event) -> Input {
    match name {
        "open" => Input::Opened { socket, can_pause: false, can_ping: false },
        "message" => {
            let data = event.unchecked_into::<MessageEvent>().data();
            let binary = || Message::Binary(Uint8Array::new(&data).to_vec());
            let message = data.as_string().map_or_else(binary, Message::Text);
            codec::received(link.host().calls().codec().as_deref(), socket, message)
        }
        "close" => {
            let event: CloseEvent = event.unchecked_into();
            let close = Close { code: event.code(), reason: event.reason(), ..Close::default() };
            Input::Closed { socket, close }
        }
        _ => lost(socket, String::new()),
    }
}
