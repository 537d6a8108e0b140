//! The app's callbacks by name, and their answers as JSON.

use restitch_core::{Function, Reply};

use crate::field::read;
use crate::paths::Paths;

/// What a host calls the function. The function itself serialises as its argument.
pub fn function_name(function: &Function) -> &'static str {
    match function {
        Function::Credentials(_) => "credentials",
        Function::Sign(_) => "sign",
        Function::Auth { .. } => "auth",
        Function::NostrPage(_) | Function::CustomPage(_) => "page",
        Function::Fetch(_) => "fetch",
    }
}

/// The reply for what the function of that name returned: JSON, or the body of a fetch.
pub fn reply(name: &str, text: String) -> Reply {
    let paths = Paths::default();
    let reply = match name {
        "credentials" => read(name, &text, &paths).map(Reply::Credentials),
        #[cfg(feature = "nostr")]
        "auth" => read(name, &text, &paths).map(Reply::AuthPolicy),
        _ => Ok(Reply::Text(text)),
    };
    reply.unwrap_or_else(Reply::Invalid)
}
