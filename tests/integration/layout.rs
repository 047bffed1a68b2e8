//! The rules of docs/architecture.md for where Rust code lies and what it may import.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use regex::Regex;

use crate::workspace::{Workspace, in_checkout};

/// From the top down. Each may import those after it and the engines, which import none of them.
const LUA_LAYERS: [&str; 4] = ["cli", "host", "api", "bridge"];

type Module = Vec<String>;

/// The path and the code of each module of the library, without comments and unit tests.
fn modules() -> BTreeMap<Module, (PathBuf, String)> {
    let (root, comment) = (in_checkout("src"), Regex::new("//.*").unwrap());
    let mut modules = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&root).min_depth(1) {
        let path = entry.unwrap().path().strip_prefix(&root).unwrap().to_owned();
        let Some(stem) = path.to_str().unwrap().strip_suffix(".rs") else { continue };
        if !["lib", "main"].contains(&stem) && !stem.starts_with("models/kernels") {
            let text = std::fs::read_to_string(root.join(&path)).unwrap();
            let code = comment.replace_all(text.split("#[cfg(test)]\nmod tests {").next().unwrap(), "").into_owned();
            modules.insert(stem.trim_end_matches("/mod").split('/').map(String::from).collect(), (path, code));
        }
    }
    modules
}

/// Every path in the code, with `a::{b, c}` as `a::b` and `a::c`.
fn paths_in(code: &str) -> Vec<String> {
    let innermost = Regex::new(r"((?:\w+::)+)\{([^{}]*)\}").unwrap();
    let mut code = code.to_owned();
    while innermost.is_match(&code) {
        let spread = |group: &regex::Captures| {
            group[2].split(',').map(|name| format!("{}{}", &group[1], name.trim())).collect::<Vec<_>>().join(", ")
        };
        code = innermost.replace_all(&code, spread).into_owned();
    }
    Regex::new(r"\w+(::\w+)+").unwrap().find_iter(&code).map(|path| path.as_str().into()).collect()
}

/// Each file with a file that it imports. A name that `mod.rs` exports again counts as an import of `mod.rs`.
fn imports() -> BTreeSet<(PathBuf, PathBuf)> {
    let (modules, mut imports) = (modules(), BTreeSet::new());
    for (module, (file, code)) in &modules {
        for path in paths_in(code) {
            let mut reached = module.clone();
            for name in path.split("::") {
                reached = match (name, [&reached[..], &[name.into()]].concat()) {
                    ("crate", _) => Vec::new(),
                    ("self", _) => reached,
                    ("super", _) => reached[..reached.len() - 1].to_vec(),
                    (_, child) if modules.contains_key(&child) => child,
                    _ => break,
                };
            }
            imports.extend(modules.get(&reached).map(|(imported, _)| (file.clone(), imported.clone())));
        }
    }
    assert!(imports.contains(&("cli/mod.rs".into(), "error.rs".into())), "imports are not being found");
    imports
}

/// The groups of nodes that all lead to each other.
fn cycles<T: Ord + Clone>(edges: impl Iterator<Item = (T, T)>) -> Vec<Vec<T>> {
    let (mut graph, mut nodes) = (DiGraph::<T, ()>::new(), BTreeMap::new());
    for (from, to) in edges {
        let [from, to] = [from, to].map(|node| *nodes.entry(node.clone()).or_insert_with(|| graph.add_node(node)));
        graph.add_edge(from, to, ());
    }
    let groups = tarjan_scc(&graph).into_iter().filter(|group| group.len() > 1);
    groups.map(|group| group.into_iter().map(|node| graph[node].clone()).collect()).collect()
}

fn top_folder(file: &Path) -> &str {
    file.iter().next().unwrap().to_str().unwrap()
}

#[test]
fn src_has_three_loose_files() {
    let entries = std::fs::read_dir(in_checkout("src")).unwrap().map(|entry| entry.unwrap());
    let loose: BTreeSet<_> = entries.filter(|entry| entry.path().is_file()).map(|entry| entry.file_name()).collect();
    assert_eq!(loose, ["error.rs", "lib.rs", "main.rs"].map(Into::into).into());
}

/// Lua cuts a longer name in its tracebacks, and with it the mark by which an error is known to be shipped code's.
#[test]
fn shipped_paths_fit_a_lua_chunk_name() {
    let paths = Workspace::new().json(&["edit"])["paths"].take();
    let mut lua =
        paths.as_array().unwrap().iter().map(|path| path.as_str().unwrap()).filter(|path| path.ends_with(".lua"));
    assert!(lua.all(|path| path.len() < 60 - "shipped:".len()));
}

#[test]
fn no_import_cycle_crosses_folders() {
    let imports = imports();
    for files in cycles(imports.iter().cloned()) {
        assert!(files.iter().all(|file| file.parent() == files[0].parent()), "these import each other: {files:#?}");
    }
    let between_folders = cycles(imports.iter().map(|(from, to)| (top_folder(from), top_folder(to))));
    assert!(between_folders.is_empty(), "these folders import each other: {between_folders:?}");
}

#[test]
fn imports_run_down_the_layers_and_engines_know_no_lua() {
    let depth = |file: &Path| LUA_LAYERS.iter().take_while(|layer| **layer != top_folder(file)).count();
    for (from, to) in imports() {
        assert!(depth(&from) <= depth(&to), "{from:?} imports {to:?}");
    }
    for (file, code) in modules().values().filter(|(file, _)| depth(file) == LUA_LAYERS.len()) {
        assert!(!code.contains("mlua"), "{file:?} imports mlua");
    }
}
