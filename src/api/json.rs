//! `warrant.json`

use mlua::{Lua, LuaString, Table, Value};
use serde::Deserialize;

use super::Module;
use crate::bridge::from_json::{Builder, JsonMetatables};
use crate::bridge::options::Options;
use crate::bridge::{errors, to_json};
use crate::error::{Error, Result};
use crate::formats::jsonl;

pub fn install(module: &Module) -> Result<()> {
    module.value("null", Value::NULL)?;
    module.function("encode", encode)?;
    module.function("decode", decode)?;
    module.function("array", |lua, table| marked(lua, table, JsonMetatables::of(lua).array))?;
    module.function("object", |lua, table: Option<Table>| match table {
        // A file's row keeps its own mark, by which its fields are found.
        Some(table) if table.metatable().is_some_and(|mark| JsonMetatables::of(lua).is_object(&mark)) => Ok(table),
        other => marked(lua, other, JsonMetatables::of(lua).object),
    })?;
    module.function("type", type_of)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct EncodeOptions {
    pretty: bool,
}

fn encode(lua: &Lua, (value, Options(options)): (Value, Options<EncodeOptions>)) -> Result<String> {
    let json = to_json::convert(lua, &value)?;
    Ok(if options.pretty { format!("{json:#}") } else { json.to_string() })
}

fn decode(lua: &Lua, text: LuaString) -> Result<Value> {
    jsonl::parse(&text.as_bytes(), Builder::exact(lua, &JsonMetatables::of(lua)))
        .map_err(|error| Error::item(error).within("not valid JSON"))
}

fn marked(lua: &Lua, table: Option<Table>, mark: Table) -> Result<Table> {
    let table = table.map_or_else(|| lua.create_table(), Ok)?;
    table.set_metatable(Some(mark))?;
    Ok(table)
}

fn type_of(lua: &Lua, value: Value) -> Result<&'static str> {
    Ok(match &value {
        Value::Table(table) if to_json::is_object(&JsonMetatables::of(lua), table)? => "object",
        Value::Table(_) => "array",
        Value::Nil => "null",
        other => errors::type_of(other),
    })
}
