//! Nostr's filters, events and calls, from JSON.

use restitch_core::nostr::{
    Call, EventTemplate, Filter, Post, QueryOptions, SubscribeOptions, UpdateOptions,
};
use restitch_core::protocol::Nostr;
use restitch_core::{Error, Named};

use super::Bridged;
use crate::field::Field;
use crate::mistake::Read;
use crate::paths::Paths;

impl Bridged for Nostr {
    const SERVERS: Option<&str> = None;
    const FILTER: &str = "filters";

    fn read_filter(filters: Field) -> Read<Self::Filter> {
        filters.required()?;
        filters.read()
    }

    fn read_subscribe_options(mut options: Field) -> Read<SubscribeOptions> {
        Ok(SubscribeOptions { routes: take_routes(&mut options)?, ..options.read()? })
    }

    fn read_call(name: &str, args: &mut Field) -> Read<Call> {
        Ok(match name {
            "publish" => {
                Call::Publish { options: args.take_options()?.read()?, event: post(args.take("event")?)? }
            }
            "query" => {
                let (filters, mut options) =
                    (Self::read_filter(args.take_filter(Self::FILTER)?)?, args.take_options()?);
                Call::Query {
                    filters,
                    options: QueryOptions { routes: take_routes(&mut options)?, ..options.read()? },
                }
            }
            "count" => Call::Count {
                filters: Self::read_filter(args.take_filter(Self::FILTER)?)?,
                options: args.take_options()?.read()?,
            },
            "reroute" => {
                let (filters, mut options) =
                    (Self::read_filter(args.take_filter(Self::FILTER)?)?, args.take_options()?);
                let options = UpdateOptions { routes: take_routes(&mut options)?, ..options.read()? };
                Call::Reroute { sub: args.take_id("sub")?, filters, options }
            }
            "addRelay" => Call::AddRelay { url: args.take_text("url")? },
            "removeRelay" => Call::RemoveRelay { url: args.take_text("url")? },
            "setSigner" => Call::SetSigner { has_signer: args.take("signer")?.read()? },
            "setForeground" => Call::SetForeground {
                sub: args.take_id("sub")?,
                foreground: args.take("foreground")?.read::<Option<bool>>()?.unwrap_or(true),
            },
            _ => return Err(Error::no_such_call(name).into()),
        })
    }
}

/// `relays` is a list, or an object with a filter for each relay.
fn take_routes(options: &mut Field) -> Read<Option<Named<Filter>>> {
    match options.members()?.iter().any(|(name, value)| name == "relays" && value.raw().starts_with('{')) {
        true => options.take("relays")?.read(),
        false => Ok(None),
    }
}

/// Reads an event to publish. One that has no `sig` is a template for the signer.
pub fn read_post(json: &str) -> Result<Post, Error> {
    Ok(post(Field::parse("event", json, &Paths::default())?)?)
}

/// A template may have other members, such as `pubkey`, which the signer sets anew.
fn post(mut event: Field) -> Read<Post> {
    let whole = event.required()?;
    if event.take("sig")?.value().is_some() {
        return Ok(Post::Signed(whole.into()));
    }
    Ok(Post::Template(EventTemplate {
        kind: event.take("kind")?.read()?,
        created_at: event.take("created_at")?.read()?,
        tags: tags(&event.take("tags")?)?,
        content: event.take_text("content")?,
    }))
}

/// Here a lone value is no list: `["t", "news"]` would become two tags, and be signed that way.
fn tags(tags: &Field) -> Read<Vec<Vec<String>>> {
    let check_is_list = |field: &Field| match field.value() {
        Some(value) if value.raw().starts_with('[') => Ok(()),
        _ => Err(field.wrong("must be a list")),
    };
    if tags.value().is_some() {
        check_is_list(tags)?;
    }
    tags.items().into_iter().map(|tag| check_is_list(&tag).and_then(|()| tag.read())).collect()
}
