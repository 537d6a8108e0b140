//! JSON between the app's types and the core's text.

use restitch_core::json::RawJson;
use restitch_core::{Error, ErrorCode, Named};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Result;

/// Reads what a server sent.
pub(crate) fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text).map_err(|cause| {
        Error::because(ErrorCode::BadFrame, "the JSON does not fit its type", &cause.to_string())
    })
}

/// Reads one of the core's values, which holds JSON text, as the type that the app is given.
pub(crate) fn convert<T: DeserializeOwned>(value: &impl Serialize) -> Result<T> {
    parse(raw("result", value)?.as_str())
}

/// Writes the app's value. An error names the field.
pub(crate) fn raw(field: &str, value: &impl Serialize) -> Result<RawJson> {
    let wrong = |cause: &str| Error::invalid(field, &format!("cannot be sent as JSON: {cause}"));
    let text = serde_json::to_string(value).map_err(|cause| wrong(&cause.to_string()))?;
    RawJson::parse(&text).map_err(wrong)
}

/// The values of placeholders. A null stands for one that was left out.
pub(crate) fn placeholders(values: &[(String, Value)]) -> Result<Named<RawJson>> {
    let given = values.iter().filter(|(_, value)| !value.is_null());
    given.map(|(name, value)| Ok((name, raw(&format!("values.{name}"), value)?))).collect()
}
