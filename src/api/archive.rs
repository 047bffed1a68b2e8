//! `warrant.archive`

use std::path::PathBuf;

use super::{Module, jsonl};
use crate::bridge::context::Context;
use crate::error::Result;
use crate::formats::archive::Archive;
use crate::formats::jsonl::Reader;
use crate::workspace;

pub fn install(module: &Module) -> Result<()> {
    module.function("list", |_, path: PathBuf| Archive::at(&path)?.names())?;
    module.function("rows", |lua, (path, name): (PathBuf, String)| {
        let (archive, member) = (Archive::at(&path)?, path.join(&name));
        let text = workspace::as_text(archive.open(&name)?);
        Context::of(lua).reads(&if path.is_dir() { &member } else { &path }.to_string_lossy());
        jsonl::iterator(lua, Reader::new(text, &member.to_string_lossy(), false))
    })
}
