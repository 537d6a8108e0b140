//! What is JSON by nature, and so crosses as text.

use restitch_core::json::RawJson as NativeJson;
use restitch_core::{Error, Named};

// Only the core's answers hold it. The app's text crosses as a string, so that an error can name its field.
uniffi::custom_type!(NativeJson, String, {
    remote,
    lower: |json| json.into(),
    try_lift: |text| Ok(read_json("json", &text)?),
});

/// The value of one placeholder.
#[derive(Clone, Debug, uniffi::Record)]
pub struct NativeValue {
    pub name: String,
    pub json: String,
}

pub(super) fn read_json(field: &str, text: &str) -> Result<NativeJson, Error> {
    NativeJson::parse(text)
        .map_err(|cause| Error::invalid(field, &format!("cannot be read as JSON: {cause}")))
}

/// An error's field is what `field_of` makes of the value's name.
pub(super) fn read_values(
    values: Vec<NativeValue>,
    field_of: impl Fn(&str) -> String,
) -> Result<Named<NativeJson>, Error> {
    let read = |NativeValue { name, json }| read_json(&field_of(&name), &json).map(|json| (name, json));
    values.into_iter().map(read).collect()
}

/// In options and credentials, null stands for a value that was left out.
pub(super) fn without_nulls(mut values: Named<NativeJson>) -> Named<NativeJson> {
    values.0.retain(|(_, json)| json.as_str() != "null");
    values
}
