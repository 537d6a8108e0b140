//! A JSON value in which several pointers are looked up.

use std::ops::Deref;

use super::view::{Json, Member};

/// Its top level is parsed once, and not for each pointer.
pub(crate) struct Indexed<'a> {
    json: Json<'a>,
    members: Option<Vec<Member<'a>>>,
}

impl<'a> Indexed<'a> {
    pub fn new(json: Json<'a>) -> Self {
        Self { json, members: json.members() }
    }

    /// The same as [`Json::pointer`].
    pub fn pointer(&self, pointer: &str) -> Option<Json<'a>> {
        let first =
            pointer.strip_prefix('/').map(|steps| steps.split_at(steps.find('/').unwrap_or(steps.len())));
        let Some((members, (name, rest))) =
            self.members.as_ref().zip(first).filter(|_| !pointer.contains('~'))
        else {
            return self.json.pointer(pointer);
        };
        members.iter().rfind(|member| member.0 == name)?.1.pointer(rest)
    }
}

impl<'a> Deref for Indexed<'a> {
    type Target = Json<'a>;

    fn deref(&self) -> &Json<'a> {
        &self.json
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pointer_leads_where_it_does_in_the_plain_value() {
        for text in [r#"{"a":{"b":[1,2]},"a/b":3,"":4,"0":5,"c":6,"c":7}"#, r#"[{"a":1}]"#, "8"] {
            let json = Json::parse(text).unwrap();
            for pointer in ["", "/", "/a", "/a/b/1", "/a~1b", "/0", "/0/a", "/c", "/d", "/a/"] {
                assert_eq!(Indexed::new(json).pointer(pointer), json.pointer(pointer), "{pointer} in {text}");
            }
        }
    }
}
