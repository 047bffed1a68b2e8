//! `warrant edit`

use std::path::Path;

use clap::{ArgMatches, Command};
use serde_json::json;

use crate::cli::args;
use crate::cli::output::report::Report;
use crate::error::{Error, Result};
use crate::text::columns;
use crate::text::suggest;
use crate::{terminal, workspace};

/// `lib/claims/verdict.lua`, `claims/verdict` and `claims verdict` are all `claims.verdict`.
fn dotted(name: &str) -> String {
    let name = name.trim_start_matches("./").trim_end_matches(".lua");
    let name = ["lib/", "scripts/"].iter().find_map(|folder| name.strip_prefix(folder)).unwrap_or(name);
    name.replace(['/', ' '], ".")
}

pub fn command() -> Command {
    Command::new("edit")
        .about("Copy a shipped module or script into the workspace, and print its path")
        .arg(args::name_argument("Such as claims.verdict or claims check; with none, list them"))
}

pub fn run(matches: &ArgMatches) -> Result<Report> {
    let (annotations, editable): (Vec<String>, Vec<String>) = (workspace::shipped::paths())
        .partition(|path| workspace::shipped::get(path).is_some_and(|text| text.starts_with(b"---@meta")));
    let Some(name) = &args::dotted_name(matches) else {
        let rows = editable
            .iter()
            .map(|path| [if path.ends_with(".lua") { dotted(path) } else { path.clone() }, path.clone()]);
        return Ok(Report::new(columns(rows), json!({ "paths": editable })));
    };
    let is_named = |path: &&String| dotted(path) == dotted(name);
    if annotations.iter().any(|path| is_named(&path)) {
        return Err(Error::usage(format!(
            "{name} is built into warrant and has no Lua to edit; see 'warrant doc {name}'"
        )));
    }
    let path = editable.iter().find(|path| *path == name).or(editable.iter().find(is_named));
    let path =
        path.ok_or_else(|| Error::usage(suggest::unknown("file", name, editable.iter().map(|path| dotted(path)))))?;
    let is_new = !Path::new(path).exists();
    if is_new {
        workspace::write_whole(path, &*workspace::shipped::get(path).unwrap_or_default())?;
    } else {
        terminal::note("the workspace has this file already, and it is left as it is");
    }
    Ok(Report::new(path, json!({ "path": path, "copied": is_new })))
}
