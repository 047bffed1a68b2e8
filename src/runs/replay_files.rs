//! Builds the file object of a replay: a write sandbox that holds what the stored run read, and nothing else. So the
//! replay overwrites nothing and finds nothing newer.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::export::Export;
use super::manifest::InputFile;
use super::recorder::stored_text;
use super::stored::StoredRun;
use crate::error::{Error, OnFile, Result};
use crate::workspace::{self, Files, Origin, Source, WriteSandbox, shipped};
use crate::{secrets, terminal};

pub fn of(run: &StoredRun, export: Option<&Export>) -> Result<Files> {
    let (provenance, mut sandbox) = (run.provenance(), WriteSandbox::for_replay()?);
    let sources: BTreeMap<_, _> =
        run.lua_files()?.into_iter().map(|(path, stored)| (path, with_keys(stored))).collect();
    let arguments = secrets::restored(&provenance.arguments.to_string());
    let texts = sources.values().map(|source| &source.text).chain([&arguments]);
    for name in texts.flat_map(|text| secrets::variables_in(text)).collect::<BTreeSet<_>>() {
        terminal::note(&format!("the run had a key from {name}, which is not set here; cached calls need none"));
    }
    for source in sources.values().filter(|source| source.origin != Origin::Shipped) {
        workspace::write_whole(sandbox.add(&source.path)?, source.text.as_bytes())?;
    }
    for (position, input) in provenance.inputs.iter().enumerate() {
        let file = match *input.left_out {
            true => Some(file_for_left_out(&input.path, export.and_then(|export| export.outline(position)))?),
            false => file_for_input(input, export.and_then(|export| export.input(position)))?,
        };
        file.iter().try_for_each(|file| workspace::copy_file(file, &sandbox.add(&input.path)?))?;
    }
    let is_folder = |path: &&str| Path::new(path).is_relative() && Path::new(path).is_dir();
    // An adapter is copied, since a command may write to it.
    for adapter in provenance.models.iter().filter_map(|model| model.adapter.as_deref()).filter(is_folder) {
        workspace::copy_folder(adapter.as_ref(), &sandbox.add(adapter)?)?;
    }
    for weights in provenance.models.iter().map(|model| model.name.as_str()).filter(is_folder) {
        link_folder(weights.as_ref(), &sandbox.add(weights)?)?;
    }
    Ok(Files::default().with_sandbox(sandbox).with_stored_lua(sources))
}

/// A stored Lua file lacks its keys. The workspace's file has them if it is otherwise the same, and else variables may.
fn with_keys(stored: Source) -> Source {
    let may_have_keys = stored.text.contains("[key") && Path::new(&stored.path).is_file();
    let present = may_have_keys.then(|| Files::default().source(&stored.path));
    let present = present.and_then(Result::ok).inspect(secrets::learn_from_lua);
    let present = present.filter(|present| stored_text(present) == stored.text);
    Source { text: present.map_or_else(|| secrets::restored(&stored.text), |present| present.text), ..stored }
}

/// The file to copy. `None` for a shipped sample, and for saved work that is gone.
fn file_for_input(input: &InputFile, packed: Option<PathBuf>) -> Result<Option<PathBuf>> {
    let path = input.path.as_str();
    let sample = shipped::get(path).filter(|_| input.is_shipped());
    if sample.as_ref().is_some_and(|sample| input.has_content(sample)) {
        return Ok(None);
    }
    let file = packed.unwrap_or_else(|| path.into());
    if !input.matches(&file) {
        if !file.is_file() && sample.is_none() && !*input.resumed {
            return Err(Error::item(format!("the run read {path}, and there is no such file here")));
        }
        terminal::warn(&format!("{path} is no longer the same as when the run read it"));
    }
    Ok(Some(file).filter(|file| file.is_file()))
}

/// The same for an input that an export did not take, because it holds keys.
fn file_for_left_out(path: &str, outline: Option<PathBuf>) -> Result<PathBuf> {
    let left_out = format!("the export left out {path}, which holds keys");
    let (file, consequence) = match outline {
        _ if Path::new(path).is_file() => (path.into(), "yours is used"),
        Some(outline) => (outline, "the replay reads [key] for each value, unless you put your own file there"),
        None => return Err(Error::item(format!("{left_out}; put your own copy there"))),
    };
    terminal::note(&format!("{left_out}; {consequence}"));
    Ok(file)
}

/// Weights are too large to copy, unless other copies have made their folder already.
fn link_folder(weights: &Path, link: &Path) -> Result<()> {
    if link.exists() {
        return workspace::copy_folder(weights, link);
    }
    workspace::create_parent(link)?;
    weights.canonicalize().and_then(|real| std::os::unix::fs::symlink(real, link)).cannot("link", weights)
}
