//! One argument from the app, with the path that an error should name.

use std::marker::PhantomData;

use restitch_core::Error;
use restitch_core::json::{Json, Member};
use serde::de::{DeserializeOwned, DeserializeSeed};

use crate::mistake::{Mistake, Read, join};
use crate::paths::Paths;

/// No subscription or request has this id, so the core treats it like one that has ended.
const UNKNOWN_ID: u32 = u32::MAX;

/// Reads JSON text as one of the core's types. `path` is the argument's name, or empty for options.
///
/// Pass any error that the core then gives through [`Paths::restore`].
pub fn read<T: DeserializeOwned>(path: &str, json: &str, paths: &Paths) -> Result<T, Error> {
    Ok(Field::parse(path, json, paths)?.read()?)
}

/// A value that may be absent. Reading takes an object's members out, so what is left over is a mistake.
pub struct Field<'a> {
    path: String,
    value: Option<Json<'a>>,
    /// Those not yet taken, once the value has been opened as an object.
    members: Option<Vec<Member<'a>>>,
    paths: &'a Paths,
}

impl<'a> Field<'a> {
    fn new(path: String, value: Json<'a>, paths: &'a Paths) -> Self {
        Self { path, value: Some(value).filter(|value| !value.is_null()), members: None, paths }
    }

    pub(crate) fn parse(path: &str, json: &'a str, paths: &'a Paths) -> Read<Self> {
        let unreadable = |cause| Mistake::new(&["cannot be read: ", cause].concat()).at(path);
        Ok(Self::new(path.to_owned(), Json::parse(json).map_err(unreadable)?, paths))
    }

    pub(crate) fn value(&self) -> Option<Json<'a>> {
        self.value
    }

    pub(crate) fn wrong(&self, problem: &str) -> Mistake {
        Mistake::new(problem).at(&self.path)
    }

    pub(crate) fn required(&self) -> Read<Json<'a>> {
        self.value.ok_or_else(|| self.wrong("is required"))
    }

    /// Reads the whole value.
    pub(crate) fn read<T: DeserializeOwned>(self) -> Read<T> {
        self.read_seed(PhantomData)
    }

    pub(crate) fn read_seed<S: DeserializeSeed<'a>>(mut self, seed: S) -> Read<S::Value> {
        match seed.deserialize(&mut self) {
            Ok(value) => self.finish().map(|()| value),
            Err(mistake) => Err(self.blame(mistake)),
        }
    }

    /// Reads the members that one struct knows, and leaves the others.
    pub(crate) fn read_part<T: DeserializeOwned>(&mut self) -> Read<T> {
        T::deserialize(&mut *self).map_err(|mistake| mistake.at(&self.path))
    }

    #[inline(never)]
    fn blame(self, mistake: Mistake) -> Mistake {
        mistake.at(&self.path)
    }

    #[inline(never)]
    fn finish(self) -> Read<()> {
        match self.members.iter().flatten().find(|member| !member.1.is_null()) {
            Some((name, _)) => Err(Error::invalid(&join(&self.path, name), "is not a known option").into()),
            None => Ok(()),
        }
    }

    /// The members not yet taken. An absent value counts as an empty object.
    pub(crate) fn members(&mut self) -> Read<&mut Vec<Member<'a>>> {
        if self.members.is_none() {
            self.members = self.value.map_or(Some(Vec::new()), Json::members);
        }
        self.members.as_mut().ok_or_else(|| Mistake::new("must be an object").at(&self.path))
    }

    pub(crate) fn member(&self, name: &str, value: Json<'a>) -> Self {
        Self::new(join(&self.path, name), value, self.paths)
    }

    pub(crate) fn take(&mut self, name: &str) -> Read<Self> {
        let members = self.members()?;
        let at = members.iter().position(|member| member.0 == name);
        let value = at.map_or(Json::NULL, |at| members.remove(at).1);
        Ok(self.member(name, value))
    }

    pub(crate) fn take_optional_id(&mut self, name: &str) -> Read<Option<u32>> {
        Ok(self.take(name)?.read::<Option<u64>>()?.map(|id| id.try_into().unwrap_or(UNKNOWN_ID)))
    }

    pub(crate) fn take_id(&mut self, name: &str) -> Read<u32> {
        Ok(self.take_optional_id(name)?.unwrap_or(UNKNOWN_ID))
    }

    /// An absent text is empty, and the core says whether that will do.
    pub(crate) fn take_text(&mut self, name: &str) -> Read<String> {
        Ok(self.take(name)?.read::<Option<String>>()?.unwrap_or_default())
    }

    /// Takes a call's options, whose members are named as the app wrote them: without `options.`.
    pub(crate) fn take_options(&mut self) -> Read<Self> {
        let mut options = self.take("options")?;
        options.path.clear();
        options.members()?;
        Ok(options)
    }

    /// Takes a subscription's filter, under any protocol's word for it. `in_core` is the core's word.
    pub(crate) fn take_filter(&mut self, in_core: &str) -> Read<Self> {
        let members = self.members()?;
        let is_given = |name: &&str| members.iter().any(|member| member.0 == *name);
        let name = ["filters", "topics"].into_iter().find(is_given).unwrap_or("filter");
        self.paths.note(in_core.to_owned(), name);
        self.take(name)
    }

    /// The items of an array. A lone value counts as a list of one, and an absent one as an empty list.
    pub(crate) fn items(&self) -> Vec<Self> {
        let Some(value) = self.value else { return Vec::new() };
        let entry = |at: usize| format!("{}[{at}]", self.path);
        let Some(items) = value.items() else {
            self.paths.note(entry(0), &self.path);
            return vec![Self::new(self.path.clone(), value, self.paths)];
        };
        items.into_iter().enumerate().map(|(at, item)| Self::new(entry(at), item, self.paths)).collect()
    }
}
