//! `warrant runs rm`

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use crate::cli::Report;
use crate::error::{Error, OnFile, Result};
use crate::store::runs;

const SHORTEST_PART: usize = 4;

/// Nothing is removed unless all can be.
pub fn run(ids: &[String]) -> Result<Report> {
    let (folders, readable) = (runs::folders(), runs::list(None));
    let folder_of = |id: &String| {
        // One with a broken manifest goes by its folder's name.
        let by_name = folders.iter().find(|folder| folder.file_name().is_some_and(|name| name == id.as_str()));
        let folder = runs::find_among(&readable, id).map(|run| &run.dir).or_else(|error| by_name.ok_or(error))?;
        if id.len() < SHORTEST_PART && !folder.ends_with(id) {
            return Err(Error::usage(format!("'{id}' is too little of an id to remove a run by")));
        }
        if runs::is_being_written(folder) { Err(Error::item(format!("{id} is still running"))) } else { Ok(folder) }
    };
    let doomed = ids.iter().map(folder_of).collect::<Result<BTreeSet<_>>>()?;
    doomed.iter().try_for_each(|folder| fs::remove_dir_all(folder).cannot("remove", folder))?;
    let text: String = doomed.iter().map(|folder| format!("removed {}\n", folder.display())).collect();
    Ok(Report::new(text, json!({ "removed": doomed })))
}
