//! The one error type.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! error_codes {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// What went wrong. The names are the same in every language.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum ErrorCode {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl ErrorCode {
            /// The code that has this name.
            pub fn from_name(name: &str) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|code| code.name() == name)
            }

            /// The name that apps see.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

error_codes! {
    /// A URL, filter, option or description is wrong; `field` names it.
    InvalidArgument = "invalid-argument",
    /// The call is not allowed now, such as a second consumer on one subscription.
    InvalidState = "invalid-state",
    /// The client or subscription is closed.
    Closed = "closed",
    /// The app cancelled the call.
    Cancelled = "cancelled",
    /// A deadline passed.
    Timeout = "timeout",
    /// A write was refused because no server is connected.
    NotConnected = "not-connected",
    /// A write was sent and never answered.
    OutcomeUnknown = "outcome-unknown",
    /// A dial failed or a connection ended.
    ConnectionLost = "connection-lost",
    /// `retry.maxAttempts` is spent.
    RetriesExhausted = "retries-exhausted",
    /// The `credentials` callback failed.
    CredentialsFailed = "credentials-failed",
    /// The server refused a connection, subscription or write for good.
    Refused = "refused",
    /// The server reported a problem.
    ServerError = "server-error",
    /// The relay wants AUTH and there is no signer.
    AuthRequired = "auth-required",
    /// The signer or the relay refused.
    AuthFailed = "auth-failed",
    /// A frame was malformed, binary, unknown or nested too deep.
    BadFrame = "bad-frame",
    /// A frame was larger than `maxFrameBytes`.
    FrameTooLarge = "frame-too-large",
    /// An event had a wrong id or signature.
    BadEvent = "bad-event",
    /// Dedupe had to forget ids, so events may repeat.
    DedupeLimit = "dedupe-limit",
    /// A catch-up read failed.
    RepairFailed = "repair-failed",
    /// A handler kept failing, or `onError` answered stop.
    HandlerFailed = "handler-failed",
    /// An item has been left unsettled for so long that it holds the stream up.
    HandlerStalled = "handler-stalled",
    /// A queue or a server's allowance is full.
    LimitExceeded = "limit-exceeded",
    /// The store could not read or write.
    StoreFailed = "store-failed",
    /// Stored data is damaged.
    StoreCorrupt = "store-corrupt",
    /// Stored data comes from a newer release.
    StoreVersion = "store-version",
    /// Another consumer holds the name.
    StoreLocked = "store-locked",
    /// A callback of the app or the platform threw.
    HostFailed = "host-failed",
}

/// A typed failure with a message that names its cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    /// The kind of failure.
    pub code: ErrorCode,
    /// A sentence for the developer.
    pub message: String,
    /// The path of the wrong argument, such as `filters[0].kinds`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The server concerned, as the app named it, less any token in its query.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An error with no field or server.
    pub fn new(code: ErrorCode, message: &str) -> Self {
        Self { code, message: message.to_owned(), field: None, server: None }
    }

    /// An error whose message ends with words from a server or a host.
    pub fn because(code: ErrorCode, what: &str, cause: &str) -> Self {
        const LONGEST_CAUSE: usize = 300;
        let end = cause.char_indices().nth(LONGEST_CAUSE).map_or(cause.len(), |(at, _)| at);
        Self::new(code, &[what, ": ", &cause[..end]].concat())
    }

    /// The error for a wrong argument. The problem is the rest of a sentence that starts with the field.
    pub fn invalid(field: &str, problem: &str) -> Self {
        let mut error = Self::new(ErrorCode::InvalidArgument, &[field, " ", problem].concat());
        error.field = Some(field.to_owned());
        error
    }

    /// The error for a call on something that has closed.
    pub fn closed() -> Self {
        Self::new(ErrorCode::Closed, "the client or subscription is closed")
    }

    /// The error for a call that the app gave up on.
    pub fn cancelled() -> Self {
        Self::new(ErrorCode::Cancelled, "the call was cancelled")
    }

    /// The error for a call that belongs to another protocol.
    pub fn no_such_call(name: &str) -> Self {
        Self::because(ErrorCode::InvalidState, "this protocol has no such call", name)
    }

    /// The same error, naming the server concerned.
    #[must_use]
    pub fn at(mut self, server: &str) -> Self {
        self.server = Some(server.to_owned());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.code.name(), self.message)
    }
}

impl std::error::Error for Error {}
