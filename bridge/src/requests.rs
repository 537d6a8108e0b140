//! `connect` and the requests of every protocol, from their names and JSON.

use restitch_core::json::Json;
use restitch_core::{ClientRequest, Engine, Error, Now, Request};

use crate::field::Field;
use crate::mistake::Read;
use crate::paths::Paths;
use crate::protocols::Bridged;

/// A client that speaks `P`. `options` is the JSON of `connect`, with `true` for each callback given.
pub fn connect<P: Bridged>(now: Now, seed: u64, options: &str) -> Result<Engine, Error> {
    let paths = Paths::default();
    let mut options = Field::parse("", options, &paths)?;
    let shared = options.read_part()?;
    // An absent list would read as an empty one.
    if let Some(name) = P::SERVERS {
        let servers = options.value().and_then(|options| options.get(name));
        options.member(name, servers.unwrap_or(Json::NULL)).required()?;
    }
    let own = options.read()?;
    Engine::new::<P>(now, seed, &shared, own).map_err(|error| paths.restore(error))
}

/// Reads a request from its name and the JSON of its arguments, and has `ask` give it to an engine or a driver.
pub fn perform<P: Bridged, T>(
    name: &str,
    args: &str,
    ask: impl FnOnce(Request<P>) -> Result<T, Error>,
) -> Result<T, Error> {
    let paths = Paths::default();
    let request = read_request(name, &mut Field::parse("", args, &paths)?)?;
    ask(request).map_err(|error| paths.restore(error))
}

fn read_request<P: Bridged>(name: &str, args: &mut Field) -> Read<Request<P>> {
    Ok(Request::Client(match name {
        "subscribe" => {
            let mut given = args.take_options()?;
            let options = given.read_part()?;
            let filter = P::read_filter(args.take_filter(P::FILTER)?)?;
            return Ok(Request::Subscribe { filter, options, own: P::read_subscribe_options(given)? });
        }
        "update" => {
            let sub = args.take_id("sub")?;
            return Ok(Request::Update { sub, filter: P::read_filter(args.take_filter(P::FILTER)?)? });
        }
        "stats" => ClientRequest::Stats { sub: args.take_optional_id("sub")? },
        "status" => ClientRequest::SubscriptionStatus {
            sub: args.take_id("sub")?,
            after: args.take_optional_id("after")?,
        },
        "connected" => ClientRequest::Connected,
        "pause" => ClientRequest::Pause,
        "resume" => ClientRequest::Resume,
        "forget" => ClientRequest::Forget { name: args.take_text("name")? },
        "consume" => {
            ClientRequest::Consume { sub: args.take_id("sub")?, options: args.take_options()?.read()? }
        }
        "caughtUp" => ClientRequest::CaughtUp { sub: args.take_id("sub")? },
        "unsubscribe" => {
            ClientRequest::Unsubscribe { sub: args.take_id("sub")?, options: args.take_options()?.read()? }
        }
        "results" => ClientRequest::OpenResults(args.take_options()?.read()?),
        "clearOutbox" => ClientRequest::ClearOutbox,
        "listOutbox" => ClientRequest::ListOutbox { after: args.take_optional_id("after")? },
        "cancelWrite" => ClientRequest::CancelWrite { id: args.take_text("id")? },
        "awaitWrite" => ClientRequest::AwaitWrite { id: args.take_text("id")? },
        "cancel" => ClientRequest::Cancel { request: args.take_id("request")? },
        "close" => ClientRequest::Close(args.take_options()?.read()?),
        _ => return P::read_call(name, args).map(Request::Call),
    }))
}
