//! Keeps a script that is replayed, or only read for its flags, from changing the user's files.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use mlua::Lua;

use crate::bridge::errors::HOST_MARK;
use crate::error::{OnFile, Result};
use crate::workspace;
use crate::workspace::redirect;

pub fn for_replay(lua: &Lua) -> Result<()> {
    install(lua, false, |path| Ok(redirect::for_writing(path)))
}

/// What it writes goes to a temporary folder, and is gone with the Lua state.
pub fn for_reading_only(lua: &Lua) -> Result<()> {
    let folder = OnceCell::new();
    install(lua, true, move |path| {
        if folder.get().is_none() {
            let _ = folder.set(tempfile::tempdir().cannot("create", "a temporary folder")?);
        }
        let root = folder.get().expect("it was just made").path();
        Ok(redirect::mirrored(root, &std::path::absolute(path).cannot("write", path)?))
    })
}

fn install(lua: &Lua, is_idle: bool, place_of: impl Fn(&Path) -> Result<PathBuf> + 'static) -> Result<()> {
    let divert = lua.create_function(move |_, path: PathBuf| {
        let (place, source) = (place_of(&path)?, redirect::for_reading(&path));
        // A script may count on a folder that was there, or add to a file.
        workspace::create_parent(&place)?;
        if !place.exists() && source.is_file() && (is_idle || source != path) {
            workspace::copy_file(&source, &place)?;
        }
        Ok(place)
    })?;
    Ok(lua.load(include_str!("diversion.lua")).set_name(format!("={HOST_MARK}")).call((divert, is_idle))?)
}
