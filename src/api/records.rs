//! `warrant.records`

use std::io::Read;
use std::path::PathBuf;

use mlua::{BorrowedStr, Function, Lua, Value};
use serde::Deserialize;

use super::Module;
use crate::bridge::context::Context;
use crate::bridge::from_json;
use crate::bridge::options::Options;
use crate::bridge::record_table::RecordTables;
use crate::bridge::scheduler::Items;
use crate::error::{OnFile, Result};
use crate::formats::records::{self, Format, Reader, Scalar, field_name, writing};
use crate::workspace;

/// How much of a file is read to tell its format.
const FORMAT_PROBE_BYTES: u64 = 1024;

pub fn install(module: &Module) -> Result<()> {
    module.function("rows", rows)?;
    module.async_function("write", write)?;
    module.function("format", format)?;
    module.function("field_name", |_, written: BorrowedStr| Ok(field_name(&written)))?;
    module.function("scalar", scalar)?;
    module.function("id", |_, value: Value| Ok(id(&value)))
}

fn rows(lua: &Lua, (path, Options(options)): (String, Options<records::Options>)) -> Result<Function> {
    let reader = Reader::new(Context::of(lua).files.open_text(&path)?, &path, options)?;
    let (rows, mut reader) = (RecordTables::new(lua, &path, reader.keys.clone())?, Some(reader));
    Context::of(lua).note_input(&path);
    Ok(lua.create_function_mut(move |lua, ()| match reader.as_mut().map(Reader::next).transpose()?.flatten() {
        Some(record) => {
            let line = record.line;
            Ok((Value::Table(rows.table(lua, record)?), Some(line)))
        }
        None => {
            // Closes the file now, not when Lua collects the iterator.
            reader = None;
            Ok((Value::Nil, None))
        }
    })?)
}

/// A pipe can be read only once, so its name alone counts.
fn format(lua: &Lua, path: String) -> Result<Option<Value>> {
    let (files, mut start) = (&Context::of(lua).files, Vec::new());
    if files.for_reading(&path).is_file() {
        files.open_text(&path)?.take(FORMAT_PROBE_BYTES).read_to_end(&mut start).cannot("read", &path)?;
    }
    Format::of(&path, &String::from_utf8_lossy(&start)).map(|format| from_json::returned(lua, &format)).transpose()
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WriteOptions {
    columns: Vec<String>,
}

async fn write(lua: Lua, (path, rows, Options(options)): (PathBuf, Items, Options<WriteOptions>)) -> Result<usize> {
    writing::check_name(&path)?;
    if writing::separator_of(&path).is_none() {
        return super::jsonl::write(lua, (path, rows)).await;
    }
    let (context, folder) = (Context::of(&lua), workspace::scratch_folder()?);
    let draft = folder.path().join("rows.jsonl");
    let count = super::jsonl::write(lua.clone(), (draft.clone(), rows)).await?;
    let draft = context.files.for_reading(draft);
    context.replace(&path, |place| writing::copy(&draft, place, &options.columns)).map(|()| count)
}

fn scalar(lua: &Lua, cell: BorrowedStr) -> Result<Value> {
    match Scalar::of(cell.trim()).into_value() {
        Some(serde_json::Value::Null) => Ok(Value::Nil),
        value => from_json::data(lua, &value.unwrap_or_else(|| (*cell).into())),
    }
}

fn id(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => {
            let text = text.to_str().ok()?;
            // pandas writes a column of whole numbers so if it has a gap.
            let whole = text.trim().strip_suffix(".0").filter(|digits| digits.parse::<i64>().is_ok());
            Some(whole.unwrap_or(text.trim()).to_owned()).filter(|id| !id.is_empty())
        }
        Value::Integer(number) => Some(number.to_string()),
        Value::Number(number) => (*number as i64 as f64 == *number).then(|| (*number as i64).to_string()),
        _ => None,
    }
}
