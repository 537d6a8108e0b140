//! The descriptions in `protocols/`, for the languages that get them through Rust.

use serde_json::{Map, Value};

/// A built-in description.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "docs/protocols.md has a section for each")]
pub enum Preset<'a> {
    Sse,
    DurableStreams,
    /// `path` is where the server listens, if that is not `/socket.io`.
    SocketIo {
        path: Option<&'a str>,
    },
    Centrifuge,
    Trpc,
    /// `cursor` points into a result's `data`, and `resume_with` names the variable that takes it back.
    GraphqlWs {
        cursor: Option<&'a str>,
        resume_with: Option<&'a str>,
    },
}

impl Preset<'_> {
    /// The description as JSON, with its options among its `values`.
    pub fn to_json(self) -> String {
        let (json, options) = match self {
            Self::Sse => (include_str!("../../protocols/sse.json"), vec![]),
            Self::DurableStreams => (include_str!("../../protocols/durable-streams.json"), vec![]),
            Self::SocketIo { path } => (include_str!("../../protocols/socket-io.json"), vec![("path", path)]),
            Self::Centrifuge => (include_str!("../../protocols/centrifuge.json"), vec![]),
            Self::Trpc => (include_str!("../../protocols/trpc.json"), vec![]),
            Self::GraphqlWs { cursor, resume_with } => (
                include_str!("../../protocols/graphql-ws.json"),
                vec![("cursorAt", cursor), ("resumeWith", resume_with)],
            ),
        };
        let mut description = Value::Object(serde_json::from_str::<Map<_, _>>(json).unwrap_or_default());
        for (name, value) in options.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            description["values"][name] = value.into();
        }
        description.to_string()
    }
}
