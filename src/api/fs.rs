//! `warrant.fs`

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use mlua::{Lua, LuaString, Variadic};
use serde::Deserialize;
use walkdir::WalkDir;

use super::Module;
use crate::bridge::context::Context;
use crate::bridge::looks;
use crate::bridge::options::Options;
use crate::error::{Error, OnFile, Result};
use crate::workspace::appending;
use crate::workspace::{redirect, watched_files};
use crate::{digest, workspace};

const MAX_NAME_BYTES: usize = 120;

pub fn install(module: &Module) -> Result<()> {
    module.function("read", read)?;
    module.function("write", |lua, (path, text): (PathBuf, LuaString)| {
        Context::of(lua).replace(&path, || workspace::write_whole(&path, &*text.as_bytes()))
    })?;
    module.function("move", |lua, (from, to): (PathBuf, PathBuf)| {
        Context::of(lua).replace(&to, || workspace::move_file(&from, &to))
    })?;
    module.function("append", append)?;
    module.function("exists", |lua, path: PathBuf| {
        looks::probed(lua, &path);
        Ok(redirect::for_reading(path).exists())
    })?;
    module.function("is_dir", |lua, path: PathBuf| {
        looks::probed(lua, &path);
        Ok(path.is_dir())
    })?;
    module.function("size", |lua, path: PathBuf| {
        looks::depends_on(lua, &path);
        watched_files::read(&path);
        Ok(fs::metadata(redirect::for_reading(&path)).cannot("read", &path)?.len())
    })?;
    module.function("is_same", |_, (a, b): (PathBuf, PathBuf)| {
        Ok(a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b)))
    })?;
    module.function("list", |lua, path: PathBuf| list(lua, &path))?;
    module.function("walk", walk)?;
    module.function("modules", |lua, parent: String| {
        let stored = Context::of(lua).stored_lua.borrow().as_ref().map(|sources| sources.keys().cloned().collect());
        Ok(workspace::modules_in(&parent, stored))
    })?;
    module.function("mkdir", |_, path: PathBuf| {
        watched_files::wrote(&path);
        fs::create_dir_all(&path).cannot("create", &path)
    })?;
    module.function("remove", remove)?;
    module.function("digest", |lua, path: String| match workspace::stand_in(&path) {
        Some(bytes) => Ok(digest::of_bytes(&bytes)),
        None => {
            looks::depends_on(lua, &path);
            watched_files::read(&path);
            digest::of_file(&redirect::for_reading(&path))
        }
    })?;
    module.function("join", |_, parts: Variadic<PathBuf>| Ok(parts.iter().collect::<PathBuf>()))?;
    module.function("parent", |_, path: PathBuf| Ok(path.parent().map(Path::to_owned)))?;
    module.function("name", |_, path: PathBuf| Ok(path.file_name().map(OsStr::to_owned)))?;
    module.function("stem", |_, path: PathBuf| Ok(path.file_stem().map(OsStr::to_owned)))?;
    module.function("safe_name", |_, text: String| Ok(safe_name(&text)))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ReadOptions {
    lossy: bool,
    resume: bool,
}

fn read(lua: &Lua, (path, Options(options)): (String, Options<ReadOptions>)) -> Result<String> {
    let bytes = workspace::read_whole(&path).inspect_err(|_| looks::probed(lua, &path))?;
    (if options.resume { Context::resumes } else { Context::reads })(&Context::of(lua), &path);
    String::from_utf8(bytes).or_else(|error| match options.lossy {
        true => Ok(String::from_utf8_lossy(error.as_bytes()).into_owned()),
        false => Err(Error::item(format!("{path} is not UTF-8 text; save it as UTF-8"))),
    })
}

fn append(lua: &Lua, (path, text): (PathBuf, LuaString)) -> Result<()> {
    Context::of(lua).writes_in_place(&path);
    workspace::create_parent(&path)?;
    let file = File::options().append(true).create(true).open(&path).cannot("write", &path)?;
    appending::take_turn(&file).and_then(|()| appending::add_whole(&file, &text.as_bytes())).cannot("write", &path)
}

fn note_listing(lua: &Lua, folder: &Path) {
    watched_files::read(folder);
    looks::listed(lua, folder);
}

fn list(lua: &Lua, folder: &Path) -> Result<Vec<PathBuf>> {
    note_listing(lua, folder);
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.cannot("list", folder)?;
    paths.sort();
    Ok(paths)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WalkOptions {
    skip_hidden: bool,
}

fn walk(lua: &Lua, (folder, Options(options)): (PathBuf, Options<WalkOptions>)) -> Result<Vec<PathBuf>> {
    let is_skipped = |path: &Path| {
        options.skip_hidden && path != folder && path.file_name().is_some_and(|name| name.as_encoded_bytes()[0] == b'.')
    };
    looks::probed(lua, &folder);
    let entries = WalkDir::new(&folder).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in entries.filter_entry(|entry| !is_skipped(entry.path())) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => note_listing(lua, entry.path()),
            Ok(entry) => files.extend(entry.file_type().is_file().then(|| entry.into_path())),
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => match error.path().unwrap_or(&folder).to_owned() {
                link if link != folder && !link.exists() => files.extend((!is_skipped(&link)).then_some(link)),
                path => return Err(error.into_io_error().expect("it is no loop")).cannot("list", path),
            },
        }
    }
    Ok(files)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RemoveOptions {
    recursive: bool,
}

fn remove(_: &Lua, (path, Options(options)): (PathBuf, Options<RemoveOptions>)) -> Result<()> {
    watched_files::wrote(&path);
    let removed = fs::symlink_metadata(&path).and_then(|found| match (found.is_dir(), options.recursive) {
        (false, _) => fs::remove_file(&path),
        (true, false) => fs::remove_dir(&path),
        (true, true) => fs::remove_dir_all(&path),
    });
    removed.cannot("remove", &path)
}

/// A changed name ends in a digest of the original, so that different texts keep different names.
fn safe_name(text: &str) -> String {
    let name = text.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "_");
    let name = name.trim_start_matches(['.', '-']);
    let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
    if name == text && !name.is_empty() {
        return name.into();
    }
    format!("{name}_{}", &digest::of_bytes(text.as_bytes())[..12])
}
