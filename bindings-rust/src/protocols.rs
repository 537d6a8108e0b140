//! The built-in descriptions, for [`custom::connect`](crate::custom::connect). `docs/protocols.md` has a
//! section for each.

use restitch_bridge::Preset;

use crate::custom::Description;

/// Server-Sent Events. A topic is an event's name.
pub fn sse() -> Description {
    Description::of(Preset::Sse)
}

/// A Durable Streams stream of JSON.
pub fn durable_streams() -> Description {
    Description::of(Preset::DurableStreams)
}

/// Socket.IO. `path` is where the server listens, if that is not `/socket.io`.
pub fn socket_io(path: Option<&str>) -> Description {
    Description::of(Preset::SocketIo { path })
}

/// Centrifuge and Centrifugo. A topic is a channel.
pub fn centrifuge() -> Description {
    Description::of(Preset::Centrifuge)
}

/// tRPC over a WebSocket. A topic is a procedure's path.
pub fn trpc() -> Description {
    Description::of(Preset::Trpc)
}

/// graphql-ws. `cursor` points into a result's `data`, and `resume_with` names the variable that takes it back.
pub fn graphql_ws(cursor: Option<&str>, resume_with: Option<&str>) -> Description {
    Description::of(Preset::GraphqlWs { cursor, resume_with })
}
