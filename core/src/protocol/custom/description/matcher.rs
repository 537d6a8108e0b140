//! Finding a value in a frame, and testing what a frame is.

use super::template::{Template, Values};
use crate::api::custom::Tests;
use crate::api::{Error, Result};
use crate::json::{Indexed, Json, quote};
use crate::runtime::check;

/// A bare member name stands for itself at the top.
fn as_pointer(text: &str) -> String {
    if text.is_empty() || text.starts_with('/') {
        return text.to_owned();
    }
    ["/", &text.replace('~', "~0").replace('/', "~1")].concat()
}

/// A JSON pointer that a description may leave out.
#[derive(Default)]
pub(crate) struct Pointer(Option<String>);

impl Pointer {
    pub fn new(field: &str, text: Option<String>) -> Result<Self> {
        let pointer = text.map(|text| as_pointer(&text));
        if pointer
            .iter()
            .flat_map(|pointer| pointer.split('~').skip(1))
            .any(|rest| !rest.starts_with(['0', '1']))
        {
            return Err(Error::invalid(field, "is not a JSON pointer: write ~ as ~0"));
        }
        Ok(Self(pointer))
    }

    /// With its placeholders filled, each by a pointer. Without values, braces are part of a name.
    pub fn filled(field: &str, text: Option<String>, values: &Values) -> Result<Self> {
        let has_placeholder = |text: &&String| !values.is_empty() || text.contains("?}");
        match text.as_ref().filter(has_placeholder) {
            Some(text) => Self::new(field, Template::text(field, text).render_text(values, as_pointer)?),
            None => Self::new(field, text),
        }
    }

    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }

    /// The value that it points to, unless that is null.
    pub fn find<'a>(&self, frame: &Indexed<'a>) -> Option<Json<'a>> {
        frame.pointer(self.0.as_deref()?).filter(|value| !value.is_null())
    }

    /// The value that it points to, or the whole frame if it is not set.
    pub fn select<'a>(&self, frame: &Indexed<'a>) -> Option<Json<'a>> {
        self.0.as_deref().map_or(Some(**frame), |pointer| frame.pointer(pointer))
    }
}

/// The requests that a frame could be the answer to.
#[derive(Default)]
pub(crate) struct Fit(Vec<Vec<String>>);

impl Fit {
    pub fn is_possible(&self) -> bool {
        !self.0.is_empty()
    }

    /// Whether it answers a request about this topic, or one about none.
    pub fn answers(&self, topic: Option<&str>) -> bool {
        self.0.iter().any(|named| topic.is_none_or(|topic| named.iter().all(|name| name == topic)))
    }
}

/// Tests on a frame, any of which may pass. Each is a list of pointers and the JSON that they must lead to.
#[derive(Default)]
pub(crate) struct Match(Vec<Vec<(String, String)>>);

const ANY: &str = r#""*""#;
const TOPIC: &str = r#""{topic}""#;

impl Match {
    pub fn new(field: &str, tests: &Tests) -> Result<Self> {
        let read = |(at, test): (usize, Json)| match test.members() {
            Some(members) => {
                Ok(members.iter().map(|(name, value)| (as_pointer(name), value.raw().to_owned())).collect())
            }
            None if test.as_str().is_some() => Ok(vec![(String::new(), test.raw().to_owned())]),
            None => Err(Error::invalid(&check::entry(field, at), "must be an object or a string")),
        };
        tests.iter().map(|test| test.view()).enumerate().map(read).collect::<Result<_>>().map(Self)
    }

    pub fn is_set(&self) -> bool {
        !self.0.is_empty()
    }

    /// `"*"` stands for any value, and null for none.
    fn passing(&self, frame: &Indexed) -> impl Iterator<Item = &Vec<(String, String)>> {
        let holds = move |(pointer, expected): &(String, String)| {
            let found = frame.pointer(pointer).unwrap_or(Json::NULL);
            match expected.as_str() {
                ANY => !found.is_null(),
                TOPIC => true,
                _ => found.raw() == expected || found.as_str().is_some_and(|text| quote(&text) == *expected),
            }
        };
        self.0.iter().filter(move |test| test.iter().all(holds))
    }

    pub fn matches(&self, frame: &Indexed) -> bool {
        self.passing(frame).next().is_some()
    }

    /// `"{topic}"` stands for the topic that a request asked about.
    pub fn fit(&self, frame: &Indexed) -> Fit {
        let named =
            |(pointer, _): &(String, String)| frame.pointer(pointer).unwrap_or(Json::NULL).to_text().into();
        Fit(self
            .passing(frame)
            .map(|test| test.iter().filter(|part| part.1 == TOPIC).map(named).collect())
            .collect())
    }

    /// Whether an entry is this very frame. A test for an absent member would pass any plain text.
    pub fn spells_out(&self, frame: &Indexed) -> bool {
        self.0.iter().flatten().any(|(pointer, expected)| pointer.is_empty() && expected == frame.raw())
    }
}
