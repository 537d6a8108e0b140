//! Which parts of a custom client's options may be tokens.

use crate::api::{Named, custom};
use crate::json::RawJson;
use crate::runtime::Secrets;

pub(super) fn note_secrets(secrets: &mut Secrets, options: &custom::Options) {
    secrets.add_handshake(&options.headers.0, &[]);
    add_values(secrets, &options.values, true);
    let Some(description) = &options.protocol else { return };
    let logins = [&description.hello, &description.resume, &description.reauth];
    for frame in logins.into_iter().flatten().filter_map(|login| login.send.as_ref()) {
        secrets.add_json(frame.view(), false);
    }
    add_values(secrets, &description.values, false);
    let named = description.headers.0.iter().chain(&description.address.query.0);
    named.for_each(|(name, value)| secrets.add_named(name, value));
}

/// Unless all are secret, only those under a name such as `token` are.
pub(super) fn add_values(secrets: &mut Secrets, values: &Named<RawJson>, are_secret: bool) {
    for (name, value) in &values.0 {
        secrets.add_json(value.view(), are_secret || Secrets::is_named_as_one(name));
    }
}
