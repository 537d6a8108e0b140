//! Turns the paths that modules mention into imports between the siblings of one folder.

use std::collections::BTreeMap;

use crate::modules::{Modules, Path};

/// Stands among a folder's modules for the code of its `mod.rs` or `lib.rs`.
pub const PARENT: &str = "(parent)";
/// Bounds the search through aliases and globs, which may refer to each other.
const MOST_HOPS: usize = 8;

/// For each importing sibling, the siblings that it imports, each with a place that does so.
pub type Graph = BTreeMap<String, BTreeMap<String, String>>;

/// The imports within each module that has children.
pub fn graphs(modules: &Modules) -> BTreeMap<Path, Graph> {
    let mut graphs = BTreeMap::<Path, Graph>::new();
    for (importer, module) in modules {
        let resolver = Resolver { modules, importer };
        for path in module.mentions.union(&module.exports) {
            let Some(target) = resolver.resolve(importer, path, MOST_HOPS) else { continue };
            // To pass on a child's name is not to depend on the child.
            if target.starts_with(importer) && (target == *importer || !module.mentions.contains(path)) {
                continue;
            }
            let shared = importer.iter().zip(&target).take_while(|(a, b)| a == b).count();
            let sibling = |path: &Path| path.get(shared).map_or(PARENT, String::as_str).to_owned();
            let imports = graphs.entry(importer[..shared].to_vec()).or_default();
            let place = || format!("{} uses {}", module.file, path.join("::"));
            imports.entry(sibling(importer)).or_default().entry(sibling(&target)).or_insert_with(place);
        }
    }
    graphs
}

struct Resolver<'a> {
    modules: &'a Modules,
    importer: &'a Path,
}

impl Resolver<'_> {
    /// The first module on the path that does not contain the importer, or else the one that defines
    /// the item. Nothing for a local name, another crate's, or a bare ancestor.
    fn resolve(&self, scope: &[String], path: &[String], hops: usize) -> Option<Path> {
        let (name, rest) = path.split_first()?;
        let child = [scope, std::slice::from_ref(name)].concat();
        match name.as_str() {
            "crate" => return self.resolve(&[], rest, hops),
            "self" => return self.resolve(scope, rest, hops),
            "super" => return self.resolve(scope.split_last()?.1, rest, hops),
            _ if !self.modules.contains_key(&child) => {}
            _ if self.importer.starts_with(&child) => return self.resolve(&child, rest, hops),
            // A variable may have the name of a child module.
            _ if rest.is_empty() && scope == self.importer => {}
            _ => return Some(child),
        }
        let module = self.modules.get(scope)?;
        if module.items.contains(name) {
            return Some(scope.to_vec());
        }
        let hops = hops.checked_sub(1)?;
        if let Some(original) = module.aliases.get(name) {
            return self.resolve(scope, &[original, rest].concat(), hops);
        }
        let glob = module.globs.iter().find(|glob| self.offers(scope, glob, name, hops));
        match glob {
            Some(glob) => self.resolve(scope, &[glob, path].concat(), hops),
            // A macro may have defined it.
            None => (scope != self.importer).then(|| scope.to_vec()),
        }
    }

    /// Whether `use glob::*`, written in `scope`, brings in the name.
    fn offers(&self, scope: &[String], glob: &[String], name: &str, hops: usize) -> bool {
        let mut source = scope.to_vec();
        for segment in glob {
            match segment.as_str() {
                "crate" => source.clear(),
                "self" => {}
                "super" => drop(source.pop()),
                _ => source.push(segment.clone()),
            }
        }
        let Some(module) = self.modules.get(&source) else { return false };
        module.items.contains(name)
            || module.aliases.contains_key(name)
            || self.modules.contains_key(&[&source[..], &[name.to_owned()]].concat())
            || hops > 0 && module.globs.iter().any(|glob| self.offers(&source, glob, name, hops - 1))
    }
}
