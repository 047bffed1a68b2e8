//! `warrant.csv`

use std::path::PathBuf;

use mlua::{Lua, Table, Value};
use serde::Deserialize;
use serde_json::Value as Json;

use super::Module;
use crate::bridge::context::Context;
use crate::bridge::options::{List, Options};
use crate::bridge::to_json;
use crate::error::{Error, Result};
use crate::store::records::writing;
use crate::workspace;

pub fn install(module: &Module) -> Result<()> {
    module.function("write", write)?;
    module.function("read", read)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ReadOptions {
    separator: Option<char>,
}

fn read(lua: &Lua, (path, Options(options)): (String, Options<ReadOptions>)) -> Result<Vec<Vec<String>>> {
    let separator = Some(options.separator.unwrap_or(',')).filter(char::is_ascii);
    let separator = separator.ok_or_else(|| Error::setup("the separator must be one ASCII character"))?;
    let mut layout = csv::ReaderBuilder::new();
    let reader =
        layout.has_headers(false).flexible(true).delimiter(separator as u8).from_reader(workspace::open_text(&path)?);
    Context::of(lua).reads(&path);
    let cells = |row: csv::Result<csv::StringRecord>| Ok(row?.iter().map(String::from).collect());
    reader.into_records().map(cells).collect::<csv::Result<_>>().map_err(|error| Error::item(error).within(&path))
}

fn write(lua: &Lua, (path, List(columns), List(rows)): (PathBuf, List<String>, List<Table>)) -> Result<()> {
    let chosen = |row: &Table| -> Result<Json> {
        columns
            .iter()
            .map(|name| Ok((name.clone(), to_json::convert(lua, &row.get::<Value>(name.as_str())?)?)))
            .collect()
    };
    let mut bytes = Vec::new();
    writing::sheet(&mut bytes, b',', &columns, rows.iter().map(chosen))?;
    workspace::write_whole(path, &bytes[..])
}
