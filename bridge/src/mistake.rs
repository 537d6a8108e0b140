//! serde's complaints, in the words of restitch's errors.

use std::fmt;

use restitch_core::Error;
use serde::de::{self, Expected, Unexpected};

pub(crate) type Read<T> = Result<T, Mistake>;

/// Something wrong with a value. It is one pointer wide, which keeps serde's many error paths short.
///
/// A visitor does not know the value's path, so that is added later.
#[derive(Debug)]
pub struct Mistake(Box<Kind>);

#[derive(Debug)]
enum Kind {
    Unplaced { member: Option<String>, problem: String },
    Placed(Error),
}

impl Mistake {
    /// The problem is the rest of a sentence that starts with the field.
    pub(crate) fn new(problem: &str) -> Self {
        Self(Box::new(Kind::Unplaced { member: None, problem: problem.to_owned() }))
    }

    /// The same mistake, at this path unless it has a deeper one.
    pub(crate) fn at(self, path: &str) -> Self {
        self.into_error(path).into()
    }

    fn into_error(self, path: &str) -> Error {
        match *self.0 {
            Kind::Placed(error) => error,
            Kind::Unplaced { member: Some(name), problem } => Error::invalid(&join(path, &name), &problem),
            Kind::Unplaced { problem, .. } if path.is_empty() => Error::invalid("options", &problem),
            Kind::Unplaced { problem, .. } => Error::invalid(path, &problem),
        }
    }
}

/// The path of an object's member.
pub(crate) fn join(path: &str, name: &str) -> String {
    [path, if path.is_empty() { "" } else { "." }, name].concat()
}

impl From<Error> for Mistake {
    fn from(error: Error) -> Self {
        Self(Box::new(Kind::Placed(error)))
    }
}

impl From<Mistake> for Error {
    fn from(mistake: Mistake) -> Self {
        mistake.into_error("")
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match &*self.0 {
            Kind::Unplaced { problem, .. } => problem,
            Kind::Placed(error) => &error.message,
        })
    }
}

impl std::error::Error for Mistake {}

/// None of these repeats the value, which may be a secret.
impl de::Error for Mistake {
    fn custom<T: fmt::Display>(problem: T) -> Self {
        Self::new(&problem.to_string())
    }

    fn invalid_type(_: Unexpected, expected: &dyn Expected) -> Self {
        Self::new(&format!("must be {expected}"))
    }

    fn invalid_value(given: Unexpected, expected: &dyn Expected) -> Self {
        Self::invalid_type(given, expected)
    }

    fn invalid_length(_: usize, _: &dyn Expected) -> Self {
        Self::new("is too short")
    }

    fn unknown_variant(_: &str, words: &'static [&'static str]) -> Self {
        Self::new(&["must be one of \"", &words.join("\", \""), "\""].concat())
    }

    /// Only a Nostr filter judges its own members. `Field::finish` does it for every struct.
    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        let (last, others) = known.split_last().unwrap_or((&"", &[]));
        let problem = ["is not a filter field; use ", &others.join(", "), " or ", last].concat();
        Self(Box::new(Kind::Unplaced { member: Some(name.to_owned()), problem }))
    }
}
