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
use crate::workspace;

/// A spreadsheet would run a cell that starts with one of these.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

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
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(columns.iter().map(|name| cell(name.as_str().into()))).map_err(Error::item)?;
    for row in &rows {
        let field = |name: &String| Ok(cell(to_json::convert(lua, &row.get::<Value>(name.as_str())?)?));
        writer.write_record(columns.iter().map(field).collect::<Result<Vec<_>>>()?).map_err(Error::item)?;
    }
    workspace::write_whole(path, &writer.into_inner().map_err(Error::item)?[..])
}

fn cell(value: Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::String(text) if text.trim_start().starts_with(FORMULA_STARTS) => format!("'{text}"),
        Json::String(text) => text,
        other => other.to_string(),
    }
}
