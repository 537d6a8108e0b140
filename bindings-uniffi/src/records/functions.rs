//! What the core asks of the app's functions and store, and their replies.

use restitch_core::custom::PageRequest as NativeCustomPageRequest;
use restitch_core::json::RawJson;
use restitch_core::nostr::{
    AuthPolicy, EventTemplate as NativeEventTemplate, PageRequest as NativeNostrPageRequest,
};
use restitch_core::{
    Answer, Credentials, CredentialsRequest as NativeCredentialsRequest, Error, ErrorCode,
    Function as NativeFunction, HostError, HttpRequest as NativeHttpRequest, LastClose as NativeLastClose,
    Named, Reply,
};

use super::json::{NativeValue, read_values, without_nulls};

pub(super) type NativeHeaders = Named<String>;

uniffi::custom_type!(NativeHeaders, Vec<NativeHeader>, {
    remote,
    lower: |headers| headers.0.into_iter().map(|(name, value)| NativeHeader { name, value }).collect(),
    try_lift: |headers| Ok(headers.into_iter().map(|header| (header.name, header.value)).collect()),
});

#[uniffi::remote(Enum)]
enum NativeFunction {
    Credentials(NativeCredentialsRequest),
    Sign(NativeEventTemplate),
    Auth { relay: String },
    NostrPage(NativeNostrPageRequest),
    CustomPage(NativeCustomPageRequest),
    Fetch(NativeHttpRequest),
}

#[uniffi::remote(Record)]
struct NativeCredentialsRequest {
    server: String,
    attempt: u32,
    last_close: Option<NativeLastClose>,
}

#[uniffi::remote(Record)]
struct NativeLastClose {
    code: u16,
    reason: String,
    status: Option<u16>,
}

#[uniffi::remote(Record)]
struct NativeHttpRequest {
    url: String,
    method: String,
    headers: NativeHeaders,
    body: Option<String>,
}

#[uniffi::remote(Record)]
struct NativeEventTemplate {
    kind: u64,
    created_at: Option<u64>,
    tags: Vec<Vec<String>>,
    content: String,
}

#[uniffi::remote(Record)]
struct NativeNostrPageRequest {
    relay: String,
    filter: RawJson,
}

#[uniffi::remote(Record)]
struct NativeCustomPageRequest {
    topic: String,
    after: String,
    before: String,
    limit: u32,
}

/// One header of a request, or of a refused upgrade.
#[derive(Clone, Debug, PartialEq, Eq, uniffi::Record)]
pub struct NativeHeader {
    pub name: String,
    pub value: String,
}

/// A key and its opaque value.
#[derive(Clone, Debug, PartialEq, Eq, uniffi::Record)]
pub struct NativeRecord {
    pub key: String,
    pub value: Vec<u8>,
}

/// What the `credentials` callback returns.
#[derive(Default, uniffi::Record)]
pub struct NativeCredentials {
    pub url: Option<String>,
    pub headers: NativeHeaders,
    pub protocols: Vec<String>,
    pub values: Vec<NativeValue>,
    /// Signed, because the core takes any number here.
    pub expires_at: Option<i64>,
}

impl NativeCredentials {
    fn read(self) -> Result<Credentials, Error> {
        let Self { url, headers, protocols, values, expires_at } = self;
        let values = without_nulls(read_values(values, |_| String::from("credentials"))?);
        let negative = |_| Error::invalid("credentials.expiresAt", "must be a number that is not negative");
        let expires_at = expires_at.map(u64::try_from).transpose().map_err(negative)?;
        Ok(Credentials { url, headers, protocols, values, expires_at })
    }
}

/// The answer to a call of a function or of the app's store.
#[derive(uniffi::Enum)]
pub enum NativeReply {
    /// For a lock or a commit.
    Done,
    /// A signed event or a page, as JSON, or the body of a 2xx response.
    Text {
        text: String,
    },
    Credentials {
        credentials: NativeCredentials,
    },
    AuthPolicy {
        policy: AuthPolicy,
    },
    /// For a load.
    Records {
        records: Vec<NativeRecord>,
    },
    /// With the code of a typed error that the app threw, or the HTTP status of a failed fetch.
    Failed {
        message: String,
        code: Option<ErrorCode>,
        status: Option<u16>,
    },
}

impl From<NativeReply> for Answer {
    fn from(reply: NativeReply) -> Self {
        Ok(match reply {
            NativeReply::Done => Reply::Done,
            NativeReply::Text { text } => Reply::Text(text),
            NativeReply::Credentials { credentials } => {
                credentials.read().map_or_else(Reply::Invalid, Reply::Credentials)
            }
            NativeReply::AuthPolicy { policy } => Reply::AuthPolicy(Some(policy)),
            NativeReply::Records { records } => {
                Reply::Records(records.into_iter().map(|record| (record.key, record.value)).collect())
            }
            NativeReply::Failed { message, code, status } => return Err(HostError { message, code, status }),
        })
    }
}
