//! `warrant.archive`

use std::path::PathBuf;

use super::{Module, jsonl};
use crate::bridge::context::Context;
use crate::error::Result;
use crate::formats::archive::Archive;
use crate::formats::jsonl::Reader;
use crate::workspace::text;

pub fn install(module: &Module) -> Result<()> {
    module.function("list", |lua, path: PathBuf| Archive::at(&Context::of(lua).files.for_reading(path))?.names())?;
    module.function("rows", |lua, (path, name): (PathBuf, String)| {
        let (context, member) = (Context::of(lua), path.join(&name));
        let place = context.files.for_reading(&path);
        let text = text::decode(Archive::at(&place)?.open(&name)?);
        context.note_input(&if place.is_dir() { &member } else { &path }.to_string_lossy());
        jsonl::iterator(lua, Reader::new(text, &member.to_string_lossy(), false))
    })
}
