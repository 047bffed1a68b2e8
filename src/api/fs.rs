//! `warrant.fs`

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use mlua::{Lua, LuaString, Variadic};
use serde::Deserialize;
use walkdir::WalkDir;

use super::Module;
use crate::bridge::context::Context;
use crate::bridge::options::Options;
use crate::digest;
use crate::error::{OnFile, Result};
use crate::workspace::{self, appending, text, watched_files};

const MAX_NAME_BYTES: usize = 120;

pub fn install(module: &Module) -> Result<()> {
    module.function("read", read)?;
    module.function("write", |lua, (path, text): (PathBuf, LuaString)| {
        Context::of(lua).replace(&path, |place| workspace::write_whole(place, &*text.as_bytes()))
    })?;
    module.function("move", |lua, (from, to): (PathBuf, PathBuf)| {
        let context = Context::of(lua);
        context.replace(&to, |place| workspace::move_file(&context.files.for_writing(from)?, place))
    })?;
    module.function("append", append)?;
    module.function("exists", |lua, path: PathBuf| Ok(probe(lua, &path).exists()))?;
    module.function("is_dir", |lua, path: PathBuf| Ok(probe(lua, &path).is_dir()))?;
    module
        .function("size", |lua, path: PathBuf| Ok(fs::metadata(depend_on(lua, &path)).cannot("read", &path)?.len()))?;
    module.function("is_same", |lua, (a, b): (PathBuf, PathBuf)| {
        let files = &Context::of(lua).files;
        Ok(workspace::is_same_file(&files.for_reading(a), &files.for_reading(b)))
    })?;
    module.function("list", |lua, path: PathBuf| list(lua, &path))?;
    module.function("walk", walk)?;
    module.function("modules", modules)?;
    module.function("mkdir", |lua, path: PathBuf| {
        watched_files::wrote(&path);
        fs::create_dir_all(Context::of(lua).files.for_writing(&path)?).cannot("create", &path)
    })?;
    module.function("remove", remove)?;
    module.function("digest", |lua, path: String| match Context::of(lua).files.shipped_fallback(&path) {
        Some(bytes) => Ok(digest::of_bytes(&bytes)),
        None => digest::of_file(&depend_on(lua, path.as_ref())),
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

fn read(lua: &Lua, (path, Options(options)): (String, Options<ReadOptions>)) -> Result<LuaString> {
    let context = Context::of(lua);
    let bytes = context.files.read_decoded(&path).inspect_err(|_| context.note_probe(&path))?;
    context.note_read(&path, options.resume);
    let text = if options.lossy { String::from_utf8_lossy(&bytes) } else { text::validate_file(&bytes, &path)?.into() };
    Ok(lua.create_string(&*text)?)
}

fn append(lua: &Lua, (path, text): (PathBuf, LuaString)) -> Result<()> {
    let place = Context::of(lua).write_in_place(&path)?;
    workspace::create_parent(&place)?;
    let file = File::options().append(true).create(true).open(place).cannot("write", &path)?;
    appending::wait_for_lock(&file)
        .and_then(|()| appending::append_whole(&file, &text.as_bytes()))
        .cannot("write", &path)
}

/// The place on disk of a path that the script asks about.
fn probe(lua: &Lua, path: &Path) -> PathBuf {
    let context = Context::of(lua);
    context.note_probe(path);
    context.files.for_reading(path)
}

/// The same for a file whose content counts, though it is no input of the run.
fn depend_on(lua: &Lua, path: &Path) -> PathBuf {
    let context = Context::of(lua);
    context.note_dependency(path);
    watched_files::read(path);
    context.files.for_reading(path)
}

/// The run stores each module that is listed, even one that it never loads, so that a replay lists the same.
fn modules(lua: &Lua, parent: String) -> Result<Vec<String>> {
    let context = Context::of(lua);
    let (names, paths): (_, Vec<_>) = context.files.modules_in(&parent).into_iter().unzip();
    let unstored = paths.iter().filter(|path| !context.recorder().lua.contains_key(*path));
    unstored.flat_map(|path| context.files.source(path)).for_each(|source| context.recorder().note_lua(&source));
    Ok(names)
}

fn note_listing(lua: &Lua, folder: &Path) {
    watched_files::read(folder);
    Context::of(lua).note_listing(folder);
}

fn list(lua: &Lua, folder: &Path) -> Result<Vec<PathBuf>> {
    note_listing(lua, folder);
    let entries = fs::read_dir(Context::of(lua).files.for_reading(folder));
    let paths = entries.and_then(|entries| entries.map(|entry| Ok(folder.join(entry?.file_name()))).collect());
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
    let root = probe(lua, &folder);
    let is_skipped = |path: &Path| {
        options.skip_hidden && path != root && path.file_name().is_some_and(|name| name.as_encoded_bytes()[0] == b'.')
    };
    let script_path = |path: &Path| match path.strip_prefix(&root) {
        Ok(inside) if path != root => folder.join(inside),
        _ => folder.clone(),
    };
    let entries = WalkDir::new(&root).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in entries.filter_entry(|entry| !is_skipped(entry.path())) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => note_listing(lua, &script_path(entry.path())),
            Ok(entry) => files.extend(entry.file_type().is_file().then(|| script_path(entry.path()))),
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => match error.path().unwrap_or(&root).to_owned() {
                link if link != root && !link.exists() => {
                    files.extend((!is_skipped(&link)).then(|| script_path(&link)))
                }
                path => return Err(error.into_io_error().expect("it is no loop")).cannot("list", script_path(&path)),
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

fn remove(lua: &Lua, (path, Options(options)): (PathBuf, Options<RemoveOptions>)) -> Result<()> {
    watched_files::wrote(&path);
    let place = Context::of(lua).files.for_writing(&path)?;
    let removed = fs::symlink_metadata(&place).and_then(|found| match (found.is_dir(), options.recursive) {
        (false, _) => fs::remove_file(&place),
        (true, false) => fs::remove_dir(&place),
        (true, true) => fs::remove_dir_all(&place),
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
