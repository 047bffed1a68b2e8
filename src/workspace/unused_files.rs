//! Finds workspace files that were meant to replace a shipped module and do not, because the file's name is misspelt or
//! the module has moved.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use walkdir::WalkDir;

use super::copies::{own_text, shadows_shipped, shipped_lookalike, shipped_text};
use super::{module_name, shipped};
use crate::text::suggest;

/// The folders of `lib/` that hold shipped modules: `warrant`, and one for each pipeline.
pub fn shipped_folders() -> BTreeSet<String> {
    shipped::paths().filter_map(|path| Some(path.strip_prefix("lib/")?.split_once('/')?.0.into())).collect()
}

/// Hidden files and folders are left out, since editors make them.
fn own_files(folder: &str, max_depth: usize) -> impl Iterator<Item = String> + use<> {
    let entries = WalkDir::new(folder).follow_links(true).max_depth(max_depth).sort_by_file_name().into_iter();
    let entries =
        entries.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.'));
    entries
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .filter_map(|entry| entry.path().to_str().map(String::from))
}

/// It ends in `.lua` or in a slip for that, as opposed to a note, data, or a backup such as `a.lua~` or `a.lua.bak`.
fn is_meant_as_lua(path: &str) -> bool {
    [".lua", ".lau", ".lua.txt"].iter().any(|ending| path.to_lowercase().ends_with(ending))
}

/// The workspace's Lua files in these folders of `lib/` that shadow no shipped module, and are not in a folder for
/// users' own additions, such as rules.
pub fn strays(folders: &BTreeSet<String>) -> Vec<String> {
    let inside = folders.iter().flat_map(|folder| own_files(&format!("lib/{folder}"), usize::MAX));
    // A file directly in lib/ is the user's own, unless it is a copy of a module that has moved under warrant/.
    let moved = own_files("lib", 1).filter(|path| {
        let shipped = path.replacen("lib/", "lib/warrant/", 1);
        shipped::get(&shipped).is_some()
            && shipped_lookalike(path, &own_text(path).unwrap_or_default()) == Some(shipped)
    });
    let mut strays: Vec<_> =
        inside.chain(moved).filter(|path| is_meant_as_lua(path) && !shadows_shipped(path)).collect();
    if !strays.is_empty() {
        let open = open_folders();
        strays.retain(|path| !module_name(path).is_some_and(|name| open.contains(split_name(&name).0)));
    }
    strays
}

/// `claims.rules.mine` is `mine` in `claims.rules`.
fn split_name(module: &str) -> (&str, &str) {
    module.rsplit_once('.').unwrap_or(("", module))
}

/// The folders from which shipped code loads modules by a computed name, as in `require("claims.critics." .. name)`, and
/// the shipped folders inside them. A pipeline's top folder is not one, or none of its files could be reported.
fn open_folders() -> BTreeSet<String> {
    let lua: Vec<String> = shipped::paths().filter(|path| path.ends_with(".lua")).collect();
    let code: String = lua.iter().filter_map(|path| shipped_text(path)).collect();
    let folders: BTreeSet<String> =
        lua.iter().filter_map(|path| Some(split_name(&module_name(path)?).0.into())).collect();
    let computed: Vec<String> =
        (folders.iter().filter(|folder| folder.contains('.')).map(|folder| format!("{folder}.")))
            .filter(|prefix| code.contains(&format!("\"{prefix}\"")))
            .collect();
    folders
        .into_iter()
        .filter(|folder| computed.iter().any(|prefix| format!("{folder}.").starts_with(prefix)))
        .collect()
}

/// Whether the code spells the module's name, whole or as a prefix and a last part, as a list of stages does.
fn mentions(code: &str, module: &str) -> bool {
    let has_string = |text: &str| code.contains(&format!("\"{text}\"")) || code.contains(&format!("'{text}'"));
    let (folder, last) = split_name(module);
    has_string(module) || has_string(&format!("{folder}.")) && has_string(last)
}

/// The strays that a run has not loaded, and that no other command could load through the workspace's Lua.
pub fn unused(folders: &BTreeSet<String>, is_loaded: impl Fn(&str) -> bool) -> Vec<String> {
    let mut unused: BTreeMap<String, String> = (strays(folders).into_iter().filter(|path| !is_loaded(path)))
        .map(|path| (path.clone(), module_name(&path).unwrap_or(path)))
        .collect();
    if unused.is_empty() {
        return Vec::new();
    }
    let top_level = own_files(".", 1).map(|path| path[2..].to_owned());
    let all =
        ["lib", "scripts", "configs"].into_iter().flat_map(|folder| own_files(folder, usize::MAX)).chain(top_level);
    // Strays that only require one another are still unused.
    let mut in_use: Vec<String> = all.filter(|path| path.ends_with(".lua") && !unused.contains_key(path)).collect();
    while let Some(path) = in_use.pop() {
        let code = own_text(&path).unwrap_or_default();
        in_use.extend(unused.extract_if(.., |_, module| mentions(&code, module)).map(|(path, _)| path));
    }
    unused.into_keys().collect()
}

/// The shipped module that a stray was probably meant to replace: by its content, else by its base name, else a near miss.
pub fn probably_meant(path: &str) -> Option<String> {
    let base_name = |path: &str| {
        let stem = Path::new(path.trim_end_matches("/init.lua")).file_name().unwrap_or_default().to_string_lossy();
        stem.split('.').next().unwrap_or_default().to_owned()
    };
    let folder = Path::new(path).parent()?;
    let pipeline: std::path::PathBuf = folder.iter().take(2).collect();
    let mut modules: Vec<String> = shipped::paths().filter(|other| Path::new(other).starts_with(&pipeline)).collect();
    modules.sort_by_key(|other| (Path::new(other).parent() != Some(folder), other.clone()));
    let named = |name: String| modules.iter().find(|other| base_name(other) == name).cloned();
    shipped_lookalike(path, &own_text(path).unwrap_or_default())
        .or_else(|| named(suggest::nearest(&base_name(path), modules.iter().map(|other| base_name(other)))?))
}
