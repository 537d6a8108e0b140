//! The check, on small crates held in memory.

use crate::{modules, rules};

const LAYERS: &[&[&str]] = &[&["top"], &["left", "right"], &["base"]];
const LIB: &str = "mod top; mod left; mod right; mod base; pub use top::Top as Renamed; pub use right::*;";

/// The faults of a crate with these files. Any other `.rs` file is empty, unless it has a `mod.rs`.
fn faults(files: &[(&str, &str)]) -> Vec<String> {
    let given = |file: &str| files.iter().find(|(name, _)| *name == file).map(|(_, text)| *text);
    let read = |file: &str| {
        let default = if file == "lib.rs" { LIB } else { "" };
        let is_folder = given(&file.replace(".rs", "/mod.rs")).is_some();
        (!is_folder).then(|| given(file).unwrap_or(default).to_owned())
    };
    rules::faults(&modules::load(&read).unwrap(), LAYERS)
}

fn headlines(files: &[(&str, &str)]) -> Vec<String> {
    faults(files).iter().map(|fault| fault.lines().next().unwrap().to_owned()).collect()
}

#[test]
fn imports_that_point_down_or_one_way_within_a_layer_pass() {
    let files = [
        ("top.rs", "use crate::{base::Base, left::Left}; use std::fmt;"),
        ("left.rs", "use crate::right::Right;"),
        ("right.rs", "fn f() { super::base::g() }"),
    ];
    assert_eq!(faults(&files), [""; 0]);
}

#[test]
fn a_circle_in_a_folder_is_named_with_the_place_of_each_import() {
    let files = [
        ("top/mod.rs", "mod a; mod b; mod c; pub use c::C;"),
        ("top/a.rs", "use super::b::B;"),
        ("top/b/mod.rs", "mod deep;"),
        ("top/b/deep.rs", "fn f(c: crate::top::C) {}"),
        ("top/c.rs", "use crate::top::{a::{self}};"),
    ];
    let expected = "a circle in crate::top: a -> b -> c -> a
  top/a.rs uses super::b::B
  top/b/deep.rs uses crate::top::C
  top/c.rs uses crate::top::a";
    assert_eq!(faults(&files), [expected]);
}

#[test]
fn a_circle_through_a_glob_export_fails() {
    let files = [("left.rs", "use crate::Right;"), ("right.rs", "pub struct Right(crate::left::Left);")];
    assert_eq!(headlines(&files), ["a circle in crate: left -> right -> left"]);
}

#[test]
fn a_parent_may_export_a_child_that_imports_it_but_may_not_use_that_child() {
    let child = ("top/a.rs", "use super::Shared;");
    let exports = "mod a; pub use a::A; struct Shared; fn f(a: u8) -> u8 { a }";
    assert_eq!(faults(&[("top/mod.rs", exports), child]), [""; 0]);
    let uses = "mod a; pub use a::A; struct Shared(A);";
    assert_eq!(
        headlines(&[("top/mod.rs", uses), child]),
        ["a circle in crate::top: (parent) -> a -> (parent)"]
    );
}

#[test]
fn an_upward_import_fails_however_it_is_written() {
    for source in [
        "use crate::top::Top;",
        "pub use super::top::*;",
        "use crate::Renamed;",
        "use crate::*; fn f(top: Renamed) {}",
        "use crate as root; type T = root::top::Top;",
        "fn f() { use crate::top; }",
        "fn f() -> Vec<crate::top::Top> { todo!() }",
        "fn f() { vec![S { field: crate::top::make() }]; }",
        "macro_rules! m { () => { $crate::top::make() } }",
        r#"struct S { #[serde(with = "crate::top")] field: u8 }"#,
        "#[cfg(not(test))] mod inner { use super::super::top::Top; }",
    ] {
        let found = headlines(&[("base.rs", source)]);
        assert_eq!(found, ["base imports top, which is a higher layer"], "{source}");
    }
}

#[test]
fn doc_links_text_and_tests_import_nothing() {
    let base = r#"
        /// See [`crate::top::Top`].
        pub(in crate::base) fn f() -> String { format!("crate::top::Top") }
        impl S { #[cfg(test)] fn g(_: crate::top::Top) {} }
        #[cfg(test)] mod tests { use crate::top::Top; }
        #[cfg(all(test, feature = "x"))] use crate::top::Top;"#;
    assert_eq!(faults(&[("base.rs", base)]), [""; 0]);
}

#[test]
fn a_new_top_level_module_needs_a_layer() {
    let found = faults(&[("lib.rs", "mod extra;")]);
    assert!(matches!(&found[..], [fault] if fault.starts_with("extra has no layer")), "{found:?}");
}

#[test]
fn a_file_that_is_missing_or_broken_is_an_error() {
    let only_lib = |text: &'static str| modules::load(&|file| (file == "lib.rs").then(|| text.into())).err();
    assert_eq!(only_lib("mod gone;").unwrap(), "cannot read gone.rs or gone/mod.rs");
    assert!(only_lib("fn (").unwrap().starts_with("cannot parse lib.rs"));
}
