//! What a client speaks, and the engine for it.

use std::sync::Arc;

use restitch_bridge::Paths;
use restitch_core::protocol::{Custom, Jetstream, Nostr};
use restitch_core::{ConnectOptions, Engine, Error, Named, custom, jetstream, nostr};

use super::json::{NativeValue, read_values, without_nulls};
use crate::foreign::NativeCodec;
use crate::host::now;

/// A protocol, with its own options for `connect`.
#[derive(uniffi::Enum)]
#[allow(clippy::large_enum_variant, reason = "a client reads one, once")]
pub enum NativeProtocol {
    Nostr {
        options: nostr::Options,
    },
    Jetstream {
        options: jetstream::Options,
    },
    Custom {
        url: String,
        /// As JSON.
        description: String,
        values: Vec<NativeValue>,
        headers: Named<String>,
        timeout_ms: Option<u64>,
        refresh_timeout_ms: Option<u64>,
        has_page: bool,
        codec: Option<Arc<dyn NativeCodec>>,
    },
}

#[derive(Clone, Copy)]
pub(crate) enum Speaks {
    Nostr,
    Jetstream,
    Custom,
}

impl NativeProtocol {
    pub(crate) fn codec(&self) -> Option<Arc<dyn NativeCodec>> {
        if let Self::Custom { codec, .. } = self { codec.clone() } else { None }
    }

    pub(crate) fn into_engine(self, seed: u64, shared: &ConnectOptions) -> Result<(Speaks, Engine), Error> {
        Ok(match self {
            Self::Nostr { options } => (Speaks::Nostr, Engine::new::<Nostr>(now(), seed, shared, options)?),
            Self::Jetstream { options } => {
                (Speaks::Jetstream, Engine::new::<Jetstream>(now(), seed, shared, options)?)
            }
            Self::Custom {
                url,
                description,
                values,
                headers,
                timeout_ms,
                refresh_timeout_ms,
                has_page,
                codec,
            } => {
                let paths = Paths::default();
                let protocol = Some(restitch_bridge::read("protocol", &description, &paths)?);
                let values = without_nulls(read_values(values, |name| format!("values.{name}"))?);
                let options = custom::Options {
                    url,
                    protocol,
                    values,
                    headers,
                    timeout_ms,
                    refresh_timeout_ms,
                    has_page,
                    has_codec: codec.is_some(),
                };
                let engine = Engine::new::<Custom>(now(), seed, shared, options);
                (Speaks::Custom, engine.map_err(|error| paths.restore(error))?)
            }
        })
    }
}
