//! JSON that restitch passes on without reading it.

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use serde_json::value::RawValue;

use super::view::Json;

/// One valid JSON value, as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawJson(String);

impl RawJson {
    /// Fails, with the cause, unless the text is JSON that is nested at most 128 deep.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        Json::parse(text).map(Self::from)
    }

    /// For text that has been parsed already, or that restitch wrote.
    pub(crate) fn trusted(text: String) -> Self {
        Self(text)
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A view for reading its parts.
    pub fn view(&self) -> Json<'_> {
        Json::trusted(&self.0)
    }
}

impl From<Json<'_>> for RawJson {
    fn from(json: Json) -> Self {
        Self(json.raw().to_owned())
    }
}

impl From<RawJson> for String {
    fn from(json: RawJson) -> Self {
        json.0
    }
}

impl Serialize for RawJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw = serde_json::from_str::<&RawValue>(&self.0).map_err(|_| ser::Error::custom("not JSON"))?;
        raw.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for RawJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Json::deserialize(deserializer).map(Self::from)
    }
}
