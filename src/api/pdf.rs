//! `warrant.pdf`

use std::fs::File;

use mlua::Lua;
use serde_json::Value;

use super::Module;
use crate::bridge::context::Context;
use crate::bridge::from_json;
use crate::documents::pdf;
use crate::error::{Error, OnFile, Result};
use crate::workspace::text;

const MAX_BYTES: u64 = 256 << 20;

pub fn install(module: &Module) -> Result<()> {
    module.function("pages", pages)
}

fn pages(lua: &Lua, path: String) -> Result<mlua::Value> {
    let file = File::open(Context::of(lua).files.for_reading(&path)).cannot("read", &path)?;
    let bytes = text::read_within(file, &path, MAX_BYTES)?
        .ok_or_else(|| Error::item(format!("{path} is larger than the limit of {} MiB", MAX_BYTES >> 20)))?;
    Context::of(lua).note_input(&path);
    let pages = pdf::pages(&bytes).map_err(|error| error.within(&path))?;
    from_json::data(lua, &pages.into_iter().map(|page| page.map_or(false.into(), Value::String)).collect())
}
