//! `warrant runs rm`

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;

use serde_json::json;

use crate::cli::output::report::Report;
use crate::error::{Error, OnFile, Result};
use crate::runs::stored;

const MIN_ID_CHARS: usize = 4;

/// Nothing is removed unless all can be.
pub fn run(ids: &[String]) -> Result<Report> {
    let (folders, readable) = (stored::folders(), LazyCell::new(|| stored::list(None)));
    let by_name: HashMap<_, _> = folders.iter().filter_map(|folder| Some((folder.file_name()?, folder))).collect();
    let folder_of = |id: &String| {
        // A folder's name needs no manifest, which may be broken.
        let named = by_name.get(OsStr::new(id)).copied();
        let folder = named.map_or_else(|| stored::find_among(&readable, id).map(|run| &run.dir), Ok)?;
        if id.len() < MIN_ID_CHARS && !folder.ends_with(id) {
            return Err(Error::usage(format!(
                "'{id}' is too short; to remove a run, give at least {MIN_ID_CHARS} characters of its id"
            )));
        }
        if stored::is_being_written(folder) { Err(Error::item(format!("{id} is still running"))) } else { Ok(folder) }
    };
    let chosen = ids.iter().map(folder_of).collect::<Result<BTreeSet<_>>>()?;
    chosen.iter().try_for_each(|folder| fs::remove_dir_all(folder).cannot("remove", folder))?;
    let text: String = chosen.iter().map(|folder| format!("removed {}\n", folder.display())).collect();
    Ok(Report::new(text, json!({ "removed": chosen })))
}
