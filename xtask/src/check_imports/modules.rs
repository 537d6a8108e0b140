//! Parses a crate into its modules: what each one declares, and the paths that it mentions.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Spacing, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, ImplItem, Item, ItemMod, ItemUse, MetaList, UseTree, Visibility};

/// The segments of a path. A module's own path starts below `crate`, so the root's is empty.
pub type Path = Vec<String>;
pub type Modules = BTreeMap<Path, Module>;
/// Gives the text of a file under the crate's source folder, if it exists.
pub type Read<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Default)]
pub struct Module {
    pub file: String,
    /// The names of the items that it defines.
    pub items: BTreeSet<String>,
    /// The path behind each name that a `use` brings in.
    pub aliases: BTreeMap<String, Path>,
    /// The paths before each `::*`.
    pub globs: Vec<Path>,
    /// The paths of its `pub use` items.
    pub exports: BTreeSet<Path>,
    /// Every other path, as written.
    pub mentions: BTreeSet<Path>,
}

/// Follows `mod` items from `lib.rs`, with every feature on and without the tests.
pub fn load(read: Read) -> Result<Modules, String> {
    let mut modules = Modules::new();
    let (file, items) = parse(read, &["lib.rs".into()])?;
    add(&mut modules, read, Path::new(), file, &items)?;
    Ok(modules)
}

fn parse(read: Read, candidates: &[String]) -> Result<(String, Vec<Item>), String> {
    let found = candidates.iter().find_map(|file| Some((file, read(file)?)));
    let (file, text) = found.ok_or_else(|| format!("cannot read {}", candidates.join(" or ")))?;
    let parsed = syn::parse_file(&text).map_err(|error| format!("cannot parse {file}: {error}"))?;
    Ok((file.clone(), parsed.items))
}

fn add(modules: &mut Modules, read: Read, path: Path, file: String, items: &[Item]) -> Result<(), String> {
    let mut module = Module { file, ..Module::default() };
    for item in items {
        let (attributes, name) = heading(item);
        if is_for_tests(attributes) {
            continue;
        }
        if let Item::Mod(ItemMod { ident, content, .. }) = item {
            let child = [&path[..], &[ident.to_string()]].concat();
            let stem = child.join("/");
            let (file, items) = match content {
                Some((_, items)) => (module.file.clone(), items.clone()),
                None => parse(read, &[format!("{stem}.rs"), format!("{stem}/mod.rs")])?,
            };
            add(modules, read, child, file, &items)?;
        } else {
            module.items.extend(name.map(ToString::to_string));
            module.visit_item(item);
        }
    }
    modules.insert(path, module);
    Ok(())
}

/// An item's attributes, and the name that it defines.
fn heading(item: &Item) -> (&[Attribute], Option<&syn::Ident>) {
    match item {
        Item::Const(it) => (&it.attrs, Some(&it.ident)),
        Item::Enum(it) => (&it.attrs, Some(&it.ident)),
        Item::Fn(it) => (&it.attrs, Some(&it.sig.ident)),
        Item::Impl(it) => (&it.attrs, None),
        Item::Macro(it) => (&it.attrs, it.ident.as_ref()),
        Item::Mod(it) => (&it.attrs, Some(&it.ident)),
        Item::Static(it) => (&it.attrs, Some(&it.ident)),
        Item::Struct(it) => (&it.attrs, Some(&it.ident)),
        Item::Trait(it) => (&it.attrs, Some(&it.ident)),
        Item::Type(it) => (&it.attrs, Some(&it.ident)),
        Item::Use(it) => (&it.attrs, None),
        _ => (&[], None),
    }
}

/// True for `#[test]`, `#[cfg(test)]` and `#[cfg(all(test, ...))]`.
fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| match attribute.meta.require_list() {
        Ok(list) if list.path.is_ident("cfg") => {
            let condition = list.tokens.to_string().replace(' ', "");
            condition == "test" || condition.starts_with("all(test,")
        }
        _ => attribute.path().is_ident("test"),
    })
}

impl Module {
    fn add_use(&mut self, mut path: Path, tree: &UseTree, is_export: bool) {
        match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree, is_export);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(path.clone(), tree, is_export));
            }
            UseTree::Glob(_) => self.globs.push(path.clone()),
            UseTree::Name(syn::UseName { ident }) | UseTree::Rename(syn::UseRename { ident, .. }) => {
                if ident != "self" {
                    path.push(ident.to_string());
                }
                let alias = match tree {
                    UseTree::Rename(renamed) => Some(renamed.rename.to_string()),
                    _ => path.last().cloned(),
                };
                self.aliases.extend(alias.map(|alias| (alias, path.clone())));
            }
        }
        if is_export { &mut self.exports } else { &mut self.mentions }.insert(path);
    }

    /// Finds the paths among the arguments of a macro or an attribute, which syn does not parse.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let mut path = Path::new();
        let mut continues = false;
        for token in tokens {
            match token {
                TokenTree::Punct(colon) if colon.as_char() == ':' => {
                    continues |= colon.spacing() == Spacing::Joint;
                }
                TokenTree::Ident(segment) if continues => {
                    path.push(segment.to_string());
                    continues = false;
                }
                other => {
                    self.mentions.insert(std::mem::take(&mut path));
                    continues = false;
                    match other {
                        TokenTree::Ident(segment) => path.push(segment.to_string()),
                        TokenTree::Group(group) => self.add_tokens(group.stream()),
                        _ => {}
                    }
                }
            }
        }
        self.mentions.insert(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(Path::new(), &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !matches!(item, ImplItem::Fn(method) if is_for_tests(&method.attrs)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mentions.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.add_tokens(call.tokens.clone());
        visit::visit_macro(self, call);
    }

    /// serde takes paths as strings, as in `with = "crate::json::raw"`.
    fn visit_meta_list(&mut self, list: &MetaList) {
        for token in list.tokens.clone() {
            let text = syn::parse2::<syn::LitStr>(token.into()).ok();
            let path = text.and_then(|text| text.parse::<syn::Path>().ok());
            if let Some(path) = path.filter(|path| path.segments.len() > 1) {
                self.visit_path(&path);
            }
        }
    }

    /// `pub(in path)` imports nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}
}
