//! The two rules: no circle among siblings, and no import of a higher layer.

use std::collections::{BTreeSet, VecDeque};

use crate::modules::{Modules, Path};
use crate::resolve::{Graph, graphs};

/// A message for each broken rule.
pub fn faults(modules: &Modules, layers: &[&[&str]]) -> Vec<String> {
    let graphs = graphs(modules);
    let layer_of = |name: &str| layers.iter().position(|layer| layer.contains(&name));
    let mut faults = Vec::new();
    for path in modules.keys() {
        if let [name] = &path[..]
            && layer_of(name).is_none()
        {
            faults.push(format!("{name} has no layer. Add it to LAYERS in xtask/src/check_imports/main.rs."));
        }
    }
    for (importer, imports) in graphs.get(&Path::new()).into_iter().flatten() {
        for (imported, place) in imports {
            if layer_of(imported).is_some_and(|layer| Some(layer) < layer_of(importer)) {
                faults.push(format!("{importer} imports {imported}, which is a higher layer\n  {place}"));
            }
        }
    }
    for (parent, graph) in &graphs {
        faults.extend(circles(graph).iter().map(|circle| describe(parent, graph, circle)));
    }
    faults
}

/// Enough circles to name every module that lies on one. Each ends with its first module.
fn circles(graph: &Graph) -> Vec<Vec<&str>> {
    let mut circles = Vec::<Vec<&str>>::new();
    for start in graph.keys() {
        if !circles.iter().any(|circle| circle.contains(&start.as_str())) {
            circles.extend(shortest_circle(graph, start));
        }
    }
    circles
}

fn shortest_circle<'a>(graph: &'a Graph, start: &'a str) -> Option<Vec<&'a str>> {
    let mut reached = BTreeSet::new();
    let mut trails = VecDeque::from([vec![start]]);
    while let Some(trail) = trails.pop_front() {
        for next in graph.get(*trail.last()?).into_iter().flat_map(|imports| imports.keys()) {
            let longer = [&trail[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if reached.insert(next) {
                trails.push_back(longer);
            }
        }
    }
    None
}

fn describe(parent: &Path, graph: &Graph, circle: &[&str]) -> String {
    let parent = [&["crate".to_owned()], &parent[..]].concat().join("::");
    let places: Vec<&str> = circle.windows(2).map(|pair| graph[pair[0]][pair[1]].as_str()).collect();
    format!("a circle in {parent}: {}\n  {}", circle.join(" -> "), places.join("\n  "))
}
