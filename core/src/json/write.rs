//! Writing frames that hold JSON as it came.

pub(crate) fn to_json<T: serde::Serialize + ?Sized>(value: &T) -> String {
    // Only a map whose keys are not text can fail, and restitch has none.
    serde_json::to_string(value).unwrap_or_default()
}

pub(crate) fn quote(text: &str) -> String {
    to_json(text)
}

/// Joins values that are JSON already.
pub(crate) fn array<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let mut text = String::from("[");
    for item in items {
        if text.len() > 1 {
            text.push(',');
        }
        text.push_str(item.as_ref());
    }
    text + "]"
}

/// Writes a JSON object member by member.
#[must_use]
pub(crate) struct Object(String);

impl Object {
    pub fn new() -> Self {
        Self(String::from("{"))
    }

    /// Adds a value that is JSON already.
    pub fn raw(mut self, name: &str, json: &str) -> Self {
        if self.0.len() > 1 {
            self.0.push(',');
        }
        self.0.push_str(&quote(name));
        self.0.push(':');
        self.0.push_str(json);
        self
    }

    pub fn text(self, name: &str, value: &str) -> Self {
        self.raw(name, &quote(value))
    }

    pub fn number(self, name: &str, value: u64) -> Self {
        self.raw(name, &value.to_string())
    }

    pub fn maybe_raw(self, name: &str, json: Option<&str>) -> Self {
        match json {
            Some(json) => self.raw(name, json),
            None => self,
        }
    }

    pub fn maybe_text(self, name: &str, value: Option<&str>) -> Self {
        self.maybe_raw(name, value.map(quote).as_deref())
    }

    pub fn maybe_number(self, name: &str, value: Option<u64>) -> Self {
        self.maybe_raw(name, value.map(|value| value.to_string()).as_deref())
    }

    pub fn end(self) -> String {
        self.0 + "}"
    }
}
