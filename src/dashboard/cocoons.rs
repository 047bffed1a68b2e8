//! The sealed stores that `audit` commands have used.

use std::cmp::Reverse;
use std::path::Path;

use regex::bytes::Regex;
use serde_json::{Value, json};

use super::index::Index;
use super::rows::Page;
use crate::error::{Error, Result};
use crate::formats::selection::Selection;
use crate::store::sealed::Store;

const LISTED_FIELDS: [&str; 12] = [
    "id",
    "type",
    "cocoon_id",
    "timestamp",
    "query",
    "execution_path",
    "complexity",
    "cocoon_integrity",
    "cocoon_integrity_score",
    "eta_score",
    "echo_risk",
    "guardian_safety_status",
];

fn stores(index: &Index) -> Vec<String> {
    index.folders_named_by("store", "cocoons")
}

/// By default the first. `None` unless it is one of them.
pub fn store(index: &Index, folder: Option<&str>) -> Option<Store> {
    let is_meant = |known: &String| folder.is_none_or(|folder| Path::new(known) == Path::new(folder));
    stores(index).into_iter().find(is_meant).map(|folder| Store { folder: folder.into() })
}

/// Links are left out, since they could lead anywhere.
fn names(store: &Store) -> impl Iterator<Item = String> {
    store.names().flatten().filter(|name| name.ends_with(".json") && !store.folder.join(name).is_symlink())
}

pub fn list(index: &Index, store: Option<&Store>, page: &Page, search: Option<&Regex>) -> Value {
    let Some(store) = store else {
        return json!({ "stores": [], "store": null, "total": 0, "matching": 0, "cocoons": [] });
    };
    let mut names: Vec<String> = names(store).collect();
    let total = names.len();
    names
        .retain(|name| search.is_none_or(|search| store.read(name).is_ok_and(|text| search.is_match(text.as_bytes()))));
    // A cocoon's name starts with its time, which a copy of the store keeps.
    names.sort_by_cached_key(|name| Reverse(Path::new(name).file_name().map(ToOwned::to_owned)));
    let fields = || LISTED_FIELDS.into_iter().map(|name| (name.to_owned(), Selection::Whole(true)));
    let selection = Selection::Fields(fields().chain([("v3".into(), Selection::Fields(fields().collect()))]).collect());
    let describe = |name: &String| match store.read(name).and_then(|text| selection.of(&text).map_err(Error::item)) {
        Ok(record) => json!({ "name": name, "problem": null, "record": record }),
        Err(error) => json!({ "name": name, "problem": error.message, "record": null }),
    };
    let cocoons: Value = names.iter().skip(page.offset).take(page.limit).map(describe).collect();
    json!({ "stores": stores(index), "store": store.folder, "total": total, "matching": names.len(), "cocoons": cocoons })
}

/// `None` unless the name is listed.
pub fn read(store: &Store, name: &str) -> Result<Option<Value>> {
    let is_shown = |part: &str| !part.is_empty() && !part.starts_with('.');
    let mut ways = Path::new(name).ancestors().take(name.split('/').count());
    let is_listed = name.ends_with(".json")
        && name.split('/').all(is_shown)
        && ways.all(|way| !store.folder.join(way).is_symlink())
        && store.folder.join(name).is_file();
    if !is_listed {
        return Ok(None);
    }
    let record: Value = serde_json::from_str(&store.read(name)?).map_err(|error| Error::item(error).within(name))?;
    Ok(Some(json!({ "name": name, "record": record })))
}
