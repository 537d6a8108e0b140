use super::view::{Json, Member};
use crate::error::{Error, Result};
use crate::fingerprint::{Fingerprints, fingerprint};
use crate::url;

/// The longest delay that every host's timers can hold, about 24 days.
const LONGEST_MS: u64 = i32::MAX as u64;

/// One argument from the app, with the path that an error should name. Null counts as absent.
#[derive(Clone)]
pub(crate) struct Field<'a> {
    pub path: String,
    pub value: Option<Json<'a>>,
}

impl<'a> Field<'a> {
    pub fn new(path: &str, value: Json<'a>) -> Self {
        Self { path: path.to_owned(), value: Some(value).filter(|value| !value.is_null()) }
    }

    pub fn parse(path: &str, text: &'a str) -> Result<Self> {
        let unreadable = |cause| Field::new(path, Json::NULL).wrong(&["cannot be read: ", cause].concat());
        Ok(Self::new(path, Json::parse(text).map_err(unreadable)?))
    }

    pub fn wrong(&self, problem: &str) -> Error {
        Error::invalid(if self.path.is_empty() { "options" } else { &self.path }, problem)
    }

    pub fn is_set(&self) -> bool {
        self.value.is_some()
    }

    pub fn required(self) -> Result<Self> {
        if self.is_set() { Ok(self) } else { Err(self.wrong("is required")) }
    }

    fn read<T>(&self, read: fn(Json<'a>) -> Option<T>, problem: &str) -> Result<Option<T>> {
        self.value.map(|value| read(value).ok_or_else(|| self.wrong(problem))).transpose()
    }

    pub fn flag(&self, default: bool) -> Result<bool> {
        Ok(self.read(Json::as_bool, "must be true or false")?.unwrap_or(default))
    }

    pub fn text(&self) -> Result<Option<String>> {
        let is_quoted = self.value.is_some_and(|value| value.raw().starts_with('"'));
        let problem = if is_quoted {
            "holds half of a surrogate pair; was an emoji cut in two?"
        } else {
            "must be a string"
        };
        Ok(self.read(Json::as_str, problem)?.map(String::from))
    }

    pub fn non_empty_text(&self) -> Result<String> {
        let text = self.text()?.filter(|text| !text.is_empty());
        text.ok_or_else(|| self.wrong("must be a non-empty string"))
    }

    pub fn url(&self) -> Result<String> {
        url::normalize(&self.non_empty_text()?, &self.path)
    }

    /// A whole number in a range. A fraction is rounded down, as in `Date.now() / 1000`.
    pub fn integer(&self, least: u64, most: u64) -> Result<Option<u64>> {
        let Some(value) = self.value else { return Ok(None) };
        let rounded = || value.as_f64().filter(|number| *number >= 0.0).map(|number| number as u64);
        match value.as_u64().or_else(rounded) {
            Some(number) if (least..=most).contains(&number) => Ok(Some(number)),
            _ => Err(self.wrong(&format!("must be a number from {least} to {most}"))),
        }
    }

    pub fn count(&self, least: usize, default: usize) -> Result<usize> {
        Ok(self.integer(least as u64, LONGEST_MS)?.map_or(default, |count| count as usize))
    }

    pub fn millis(&self, least: u64, default: u64) -> Result<u64> {
        Ok(self.integer(least, LONGEST_MS)?.unwrap_or(default))
    }

    pub fn decimal(&self, least: u8, most: u8, default: f64) -> Result<f64> {
        match self.value.map_or(Some(default), Json::as_f64) {
            Some(number) if (f64::from(least)..=f64::from(most)).contains(&number) => Ok(number),
            _ => Err(self.wrong(&format!("must be a number from {least} to {most}"))),
        }
    }

    /// The position of the given word among `words`.
    fn word(&self, words: &[&str]) -> Result<Option<usize>> {
        let Some(value) = self.value else { return Ok(None) };
        match words.iter().position(|word| value.as_str().is_some_and(|text| text == *word)) {
            None => Err(self.wrong(&["must be one of \"", &words.join("\", \""), "\""].concat())),
            found => Ok(found),
        }
    }

    pub fn choice<T: Copy, const N: usize>(&self, choices: [(&str, T); N]) -> Result<Option<T>> {
        Ok(self.word(&choices.map(|choice| choice.0))?.map(|at| choices[at].1))
    }

    /// The items of an array. A lone value counts as a list of one, and nothing as an empty one.
    pub fn list(&self) -> Vec<Field<'a>> {
        match self.value.map(Json::items) {
            None => Vec::new(),
            Some(None) => vec![self.clone()],
            Some(Some(items)) => (items.into_iter().enumerate())
                .map(|(at, item)| Field::new(&format!("{}[{at}]", self.path), item))
                .collect(),
        }
    }

    /// Reads each item of a list as text, and drops repeats.
    pub fn distinct(&self, read: fn(&Field<'a>) -> Result<String>) -> Result<Vec<String>> {
        let mut seen = Fingerprints::default();
        let mut texts = Vec::new();
        for item in self.list() {
            let text = read(&item)?;
            if seen.insert(fingerprint(&text), 0).is_none() {
                texts.push(text);
            }
        }
        Ok(texts)
    }

    /// The members of an object. Nothing counts as an empty one.
    pub fn object(&self) -> Result<Fields<'a>> {
        let members = self.read(Json::members, "must be an object")?.unwrap_or_default();
        Ok(Fields { path: self.path.clone(), members })
    }
}

/// An object of arguments. Reading takes a member out, so that what is left over is a mistake.
pub(crate) struct Fields<'a> {
    path: String,
    members: Vec<Member<'a>>,
}

impl<'a> Fields<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        Field::parse("", text)?.object()
    }

    pub fn take(&mut self, name: &str) -> Field<'a> {
        let at = self.members.iter().position(|member| member.0 == name);
        let value = at.map_or(Json::NULL, |at| self.members.remove(at).1);
        let dot = if self.path.is_empty() { "" } else { "." };
        Field::new(&[&self.path, dot, name].concat(), value)
    }

    /// Names members as the app wrote them, without the path of the envelope that they came in.
    pub fn at_root(self) -> Self {
        Self { path: String::new(), ..self }
    }

    /// Takes a subscription's filter, which each protocol has its own word for.
    pub fn take_filter(&mut self) -> Field<'a> {
        let name = ["filters", "topics"]
            .into_iter()
            .find(|name| self.members.iter().any(|member| member.0 == *name));
        self.take(name.unwrap_or("filter"))
    }

    /// Takes the next member, whatever its name.
    pub fn take_any(&mut self) -> Option<(String, Field<'a>)> {
        let name = self.members.first()?.0.to_string();
        let field = self.take(&name);
        Some((name, field))
    }

    pub fn finish(mut self) -> Result<()> {
        while let Some((_, field)) = self.take_any() {
            if field.is_set() {
                return Err(field.wrong("is not a known option"));
            }
        }
        Ok(())
    }
}
