//! Whether a dial asks for zstd, and what follows when the server or the dictionary will not do.
//!
//! A browser cannot see why a dial failed. So a plain dial follows a compressed one that failed, and the
//! server has refused compression only if that goes the same way twice. The stream then goes on without.

use super::flaw::Flaw;
use super::inflater::Inflater;
use super::instances::V2_PATH;
use crate::api::jetstream::Zstd;
use crate::api::{Close, Error, ErrorCode, Now, Result};
use crate::runtime::url::{self, append_query};

const DICTIONARY_PATH: &str = "/xrpc/network.bsky.jetstream.getZstdDictionary";
/// How long dials stay plain once compression has failed.
const REST_MS: u64 = 600_000;

/// What a dial is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dial {
    Dictionary,
    Compressed {
        is_v2: bool,
    },
    /// It shows whether the server is up, after one of the others has failed.
    Probe,
    Plain,
}

/// How far a v2 server's dictionary can be trusted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trust {
    /// There is none, or a dial with it has failed.
    Stale,
    /// It has just been downloaded, so a refusal is not for its age.
    Fresh,
    Usable,
}

pub(super) struct Compression {
    given: Option<Inflater>,
    downloaded: Option<Inflater>,
    trust: Trust,
    /// The dial under way. It is `Plain` again once the socket has nothing more to show.
    pending: Dial,
    session: Dial,
    must_probe: bool,
    /// A probe has found the server up since compression last worked.
    is_suspect: bool,
    /// An event has been read with this dictionary.
    is_proven: bool,
    plain_until: u64,
}

/// It keeps a path before the endpoint's own, and the query, which a proxy may need.
pub(super) fn dictionary_url(endpoint: &str) -> String {
    let (origin, path, query) = url::split(endpoint);
    let base = path.strip_suffix(V2_PATH).unwrap_or_default();
    [origin, base, DICTIONARY_PATH, if query.is_empty() { "" } else { "?" }, query].concat()
}

impl Compression {
    pub fn new(zstd: &Zstd) -> Self {
        let given = zstd.dictionary.as_ref().and_then(|bytes| Inflater::new(bytes).ok());
        Self {
            trust: if given.is_some() { Trust::Usable } else { Trust::Stale },
            given,
            downloaded: None,
            pending: Dial::Plain,
            session: Dial::Plain,
            must_probe: false,
            is_suspect: false,
            is_proven: false,
            plain_until: 0,
        }
    }

    fn inflater(&mut self) -> Option<&mut Inflater> {
        let Dial::Compressed { is_v2 } = self.session else { return None };
        self.downloaded.as_mut().filter(|_| is_v2).or(self.given.as_mut())
    }

    /// An errand's outcome must not hang on compression, so it goes without.
    pub fn plan(&mut self, now: Now, is_v2: bool, is_errand: bool) -> Dial {
        self.session = match () {
            () if is_errand || now.monotonic_ms < self.plain_until => Dial::Plain,
            () if std::mem::take(&mut self.must_probe) => Dial::Probe,
            () if is_v2 && self.trust == Trust::Stale => Dial::Dictionary,
            () if is_v2 || self.given.is_some() => Dial::Compressed { is_v2 },
            () => Dial::Plain,
        };
        self.pending = self.session;
        self.session
    }

    pub fn is_on(&self) -> bool {
        matches!(self.session, Dial::Compressed { .. })
    }

    pub fn add_to(&mut self, url: &mut String) {
        let is_v2 = self.session == Dial::Compressed { is_v2: true };
        match self.inflater() {
            Some(inflater) if is_v2 => {
                append_query(url, "zstdDictionary", &inflater.dictionary_id().to_string())
            }
            Some(_) => append_query(url, "compress", "true"),
            None => {}
        }
    }

    pub fn take_dictionary(&mut self, body: &[u8]) -> Result<()> {
        self.must_probe = true;
        let inflater = Inflater::new(body).map_err(|problem| {
            Error::new(ErrorCode::ServerError, &["the server's dictionary ", problem].concat())
        })?;
        (self.downloaded, self.trust) = (Some(inflater), Trust::Fresh);
        (self.must_probe, self.is_proven) = (false, false);
        Ok(())
    }

    /// Returns whether the socket should stay. An error says that it stays without compression.
    pub fn handle_opened(&mut self, now: Now, is_v2: bool) -> Result<bool> {
        match std::mem::replace(&mut self.pending, Dial::Plain) {
            Dial::Probe if std::mem::replace(&mut self.is_suspect, true) => {
                let cause = match is_v2 {
                    true => "the server refused it, or its dictionary could not be downloaded",
                    false => "the server refused it, as it does where the socket offers permessage-deflate",
                };
                Err(self.rest(now, cause))
            }
            Dial::Probe => Ok(false),
            Dial::Compressed { .. } => {
                self.is_suspect = false;
                if is_v2 {
                    self.trust = Trust::Usable;
                }
                Ok(true)
            }
            _ => Ok(true),
        }
    }

    /// Returns whether the end of this socket says nothing of the stream, so that the next dial need not wait.
    pub fn handle_down(&mut self, failure: Option<&Close>) -> bool {
        let pending = std::mem::replace(&mut self.pending, Dial::Plain);
        let status = failure.and_then(|close| close.status);
        match pending {
            Dial::Dictionary => self.must_probe = failure.is_some(),
            _ if failure.is_none() || status.is_some_and(|status| status != 400) => return false,
            Dial::Compressed { is_v2: true } if self.trust == Trust::Usable => self.trust = Trust::Stale,
            Dial::Compressed { .. } => self.must_probe = true,
            Dial::Probe | Dial::Plain => {
                // The server is down, and may come back with another dictionary.
                if self.trust == Trust::Fresh {
                    self.trust = Trust::Usable;
                }
                return false;
            }
        }
        status.is_some_and(|status| (400..500).contains(&status))
    }

    pub fn is_downloading(&self) -> bool {
        self.pending == Dial::Dictionary
    }

    /// `None` if this session did not ask for compression.
    pub fn inflate(&mut self, frame: &[u8], most_bytes: usize) -> Option<std::result::Result<Vec<u8>, Flaw>> {
        Some(self.inflater()?.inflate(frame, most_bytes))
    }

    pub fn note_event(&mut self) {
        self.is_proven |= self.is_on();
    }

    /// A dictionary may be wrong under the right id, and then every frame would look damaged.
    pub fn is_untried(&self) -> bool {
        self.is_on() && !self.is_proven
    }

    /// Makes dials plain for a while, and returns what to tell the app.
    pub fn rest(&mut self, now: Now, cause: &str) -> Error {
        (self.plain_until, self.trust) = (now.after(REST_MS), Trust::Stale);
        Error::because(ErrorCode::Refused, "the stream goes on without compression", cause)
    }
}
