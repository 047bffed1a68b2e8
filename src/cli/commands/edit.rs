//! `warrant edit`

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use clap::{ArgMatches, Command};
use serde_json::json;
use similar::TextDiff;

use crate::cli::args::{self, switch};
use crate::cli::output::report::Report;
use crate::error::{Error, Result};
use crate::terminal;
use crate::text::{columns, suggest};
use crate::workspace::copies::{self, RECORDS_FILE, Records, Status, dotted};
use crate::workspace::{self, shipped, unused_files};

pub fn command() -> Command {
    Command::new("edit")
        .about("Copy a shipped module or script into the workspace, where runs use it in place of the original")
        .after_help(format!("{RECORDS_FILE} records the version of each copy. Commit it along with the copies."))
        .args([
            args::name_argument("Such as claims.verdict or claims check; leave it out to list what can be copied"),
            switch("list", "List your copies, and say which are edited and which are stale")
                .conflicts_with_all(["name", "diff"]),
            switch("diff", "Show how your copy of NAME differs from the shipped file").requires("name"),
        ])
}

pub fn run(matches: &ArgMatches) -> Result<Report> {
    match args::dotted_name(matches) {
        Some(name) if matches.get_flag("diff") => diff(&name),
        Some(name) => copy(&name),
        None if matches.get_flag("list") => list_copies(),
        None => {
            let paths: BTreeSet<String> = shipped::paths().filter(|path| !is_annotations(path)).collect();
            let rows = paths
                .iter()
                .map(|path| [if path.ends_with(".lua") { dotted(path) } else { path.clone() }, path.clone()]);
            Ok(Report::new(columns(rows), json!({ "paths": paths })))
        }
    }
}

/// The file only describes a module that is written in Rust.
fn is_annotations(path: &str) -> bool {
    shipped::get(path).is_some_and(|text| text.starts_with(b"---@meta"))
}

fn find<'a>(paths: &'a BTreeSet<String>, name: &str) -> Option<&'a String> {
    (paths.get(&workspace::relative(name)))
        .or_else(|| paths.iter().find(|path| dotted(path) == dotted(name)))
        .or_else(|| paths.iter().find(|path| workspace::module_name(path) == Some(dotted(name))))
}

fn find_shipped(name: &str) -> Result<String> {
    let paths: BTreeSet<String> = shipped::paths().collect();
    match find(&paths, name) {
        Some(path) if is_annotations(path) => {
            Err(Error::usage(format!("{name} is built into warrant and has no Lua to edit; see 'warrant doc {name}'")))
        }
        Some(path) => Ok(path.clone()),
        None => {
            let editable: Vec<_> = paths.iter().filter(|path| !is_annotations(path)).map(|path| dotted(path)).collect();
            let hint = suggest::module_near_miss(&dotted(name), &editable).unwrap_or_default();
            Err(Error::usage(format!("unknown file '{name}'{hint}")))
        }
    }
}

fn copy(name: &str) -> Result<Report> {
    let path = find_shipped(name)?;
    let is_new = !Path::new(&path).exists();
    if is_new {
        copies::create(&path)?;
    } else {
        let state = state(&Records::read()?.status(&path)?);
        terminal::note(&format!("the workspace has this file already, and it is left as it is ({state})"));
    }
    Ok(Report::new(&path, json!({ "path": path, "copied": is_new })))
}

/// The files that shadow a shipped one, that have a record, or that may be copies of a module that has moved.
fn paths_of_copies(records: &Records) -> BTreeSet<String> {
    let as_one_file = shipped::paths().filter_map(|path| Some(format!("{}.lua", path.strip_suffix("/init.lua")?)));
    let strays = unused_files::strays(&unused_files::shipped_folders());
    shipped::paths()
        .chain(as_one_file)
        .chain(records.paths())
        .chain(strays)
        .filter(|path| Path::new(path).is_file())
        .collect()
}

fn list_copies() -> Result<Report> {
    let records = Records::read()?;
    let all = paths_of_copies(&records).iter().map(|path| records.status(path)).collect::<Result<Vec<_>>>()?;
    let row = |copy: &Status| [copy.path.clone(), copy.version.clone().unwrap_or("no record".into()), state(copy)];
    let header = ["copy", "made from", "state"].map(String::from);
    let text = match all.is_empty() {
        true => "The workspace has no copies of shipped files. To make one, run: warrant edit NAME".into(),
        false => columns(std::iter::once(header).chain(all.iter().map(row))),
    };
    Ok(Report::new(text, json!({ "copies": all })))
}

fn state(copy: &Status) -> String {
    let edited = copy.edited.map_or("", |edited| if edited { "edited, " } else { "not edited, " });
    match (copy.shipped, copy.stale, &copy.resembles) {
        (true, Some(false), _) => format!("{edited}up to date"),
        (true, Some(true), _) => format!("{edited}stale: the shipped file has changed"),
        (true, None, _) => "differs from the shipped file: edited, or copied from another version".into(),
        (false, _, Some(other)) => format!("{edited}stale: no longer shipped at this path; it resembles {other}"),
        (false, Some(_), None) => format!("{edited}stale: no longer shipped"),
        (false, None, None) => "not shipped: your own file, or a copy of one that is no longer shipped".into(),
    }
}

fn diff(name: &str) -> Result<Report> {
    let records = Records::read()?;
    let Some(path) = find(&paths_of_copies(&records), name).cloned() else {
        let path = find_shipped(name)?;
        return Err(Error::item(format!("the workspace has no copy of {path}; to make one, run: warrant edit {name}")));
    };
    let (copy, own) = (records.status(&path)?, copies::own_text(&path)?);
    let original = if copy.shipped { Some(path.clone()) } else { unused_files::probably_meant(&path) };
    let diff = original.as_ref().map(|original| {
        let shipped = copies::shipped_text(original).unwrap_or_default();
        let lines = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(&shipped, &own);
        lines.unified_diff().header(&format!("shipped/{original}"), &path).to_string()
    });
    let note = advice(&copy, original.as_deref(), diff.as_deref() == Some(""));
    let mut summary = json!(copy);
    (summary["compared_with"], summary["diff"]) = (json!(original), json!(diff));
    Ok(Report { note, ..Report::new(diff.unwrap_or_default(), summary) })
}

/// What the diff does not show by itself.
fn advice(copy: &Status, original: Option<&str>, is_same: bool) -> String {
    let Status { path, name, .. } = copy;
    let version = copy.version.as_deref().unwrap_or_default();
    let update =
        format!("To bring it up to date, move it aside, run `warrant edit {name}`, and make your edits again.");
    match (original, copy.edited, copy.stale) {
        (None, ..) => format!(
            "{path} is {}, so there is no shipped file to compare it with. It has an effect only if your own Lua requires it.",
            if copy.version.is_some() { "no longer shipped" } else { "not shipped" }
        ),
        (Some(other), ..) if !copy.shipped => format!(
            "No shipped file has the path {path}, so it is compared with {other}, the closest one. \
             To change that file, run `warrant edit {}` and make your edits there.",
            copies::name_of(other)
        ),
        _ if is_same => format!("{path} is the same as the shipped file."),
        (_, Some(false), _) => format!(
            "{path} is stale: it is an unedited copy from version {version}, and the shipped file has changed since. \
             Delete it to use the shipped file."
        ),
        (_, _, Some(true)) => format!(
            "{path} is stale: the shipped file has changed since you copied it from version {version}, \
             so this shows those changes, reversed, along with your edits. {update}"
        ),
        (_, _, None) => format!(
            "There is no record of the version that {path} was copied from, \
             so this may show later changes to the shipped file, reversed, along with your edits. {update}"
        ),
        _ => String::new(),
    }
}
