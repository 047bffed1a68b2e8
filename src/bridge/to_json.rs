//! Lua values into JSON, with sorted keys. What JSON cannot hold is refused, never dropped.

use std::collections::BTreeMap;

use mlua::{Function, Lua, Table, Value};
use serde_json::{Number, Value as Json};

use super::from_json::JsonMetatables;
use super::record_table;
use crate::error::{Error, Result};

/// The most that the parser reads back.
const MAX_DEPTH: usize = 127;

pub fn convert(lua: &Lua, value: &Value) -> Result<Json> {
    let mut converter = Converter { lua, marks: JsonMetatables::of(lua), path: Vec::new(), parents: Vec::new() };
    converter.value(value).map_err(|error| match converter.path.concat() {
        path if path.is_empty() => error,
        path => Error { message: format!("{error} (at {})", path.trim_start_matches('.')), ..error },
    })
}

/// Whether a table counts as an object: by its mark, else by having a string key.
pub fn is_object(marks: &JsonMetatables, table: &Table) -> Result<bool> {
    match table.metatable() {
        Some(mark) if marks.is_object(&mark) => Ok(true),
        Some(mark) if mark == marks.array => Ok(false),
        _ => Ok(table.pairs::<Value, Value>().next().transpose()?.is_some_and(|(key, _)| key.is_string())),
    }
}

struct Converter<'a> {
    lua: &'a Lua,
    marks: JsonMetatables,
    /// Filled in, from the inside out, as an error passes.
    path: Vec<String>,
    parents: Vec<*const std::ffi::c_void>,
}

impl Converter<'_> {
    fn value(&mut self, value: &Value) -> Result<Json> {
        match value {
            Value::Nil => Ok(Json::Null),
            Value::LightUserData(_) if value.is_null() => Ok(Json::Null),
            Value::Boolean(value) => Ok((*value).into()),
            Value::Integer(value) => Ok((*value).into()),
            // Data may hold one, and a row that is copied must not fail for it.
            Value::Number(f64::INFINITY) => Ok("Infinity".into()),
            Value::Number(f64::NEG_INFINITY) => Ok("-Infinity".into()),
            Value::Number(number) => Number::from_f64(*number)
                .map(Json::Number)
                .ok_or_else(|| Error::item(format!("JSON cannot hold {number}"))),
            Value::String(text) => Ok((*text.to_str()?).into()),
            Value::Table(table) => self.nested(table),
            Value::UserData(object) => match object.metatable()?.get::<Option<Function>>("__tojson")? {
                Some(as_plain) => self.value(&as_plain.call(object)?),
                None => Err(Error::item(format!("JSON cannot hold {}", value.to_string()?))),
            },
            other => Err(Error::item(format!("JSON cannot hold a {}", other.type_name()))),
        }
    }

    fn nested(&mut self, table: &Table) -> Result<Json> {
        if self.parents.contains(&table.to_pointer()) {
            return Err(Error::item("JSON cannot hold a table that contains itself"));
        }
        if self.parents.len() == MAX_DEPTH {
            return Err(Error::item(format!("tables are nested deeper than the limit of {MAX_DEPTH}")));
        }
        self.parents.push(table.to_pointer());
        let converted = if is_object(&self.marks, table)? { self.object(table) } else { self.array(table) };
        self.parents.pop();
        converted
    }

    fn object(&mut self, table: &Table) -> Result<Json> {
        let mark = table.metatable();
        let may_be_row = mark.as_ref().is_some_and(|mark| *mark != self.marks.object);
        let written = if may_be_row { record_table::as_written(self.lua, table, true)? } else { None };
        let table = written.as_ref().unwrap_or(table);
        let is_marked = mark.is_some_and(|mark| self.marks.is_object(&mark));
        let mut fields = BTreeMap::new();
        for pair in table.pairs::<Value, Value>() {
            let (key, value) = pair?;
            let key = match key {
                Value::String(key) => key.to_str()?.to_owned(),
                Value::Integer(key) if is_marked => key.to_string(),
                other => return Err(invalid_key(&other)),
            };
            if fields.contains_key(&key) {
                return Err(Error::item(format!("the key {key} is there both as a number and as a string")));
            }
            fields.insert(key, value);
        }
        let field = |(key, value): (String, Value)| {
            let value = self.value(&value).inspect_err(|_| self.path.insert(0, format!(".{key}")))?;
            Ok((key, value))
        };
        fields.into_iter().map(field).collect::<Result<_>>().map(Json::Object)
    }

    fn array(&mut self, table: &Table) -> Result<Json> {
        let (mut count, mut highest) = (0, 0);
        for pair in table.pairs::<Value, Value>() {
            match pair?.0 {
                Value::Integer(index) => {
                    (count, highest) = (count + 1, highest.max(if index < 1 { i64::MAX } else { index }))
                }
                other => return Err(invalid_key(&other)),
            }
        }
        if highest != count {
            return Err(Error::item("a list has gaps; fill them with json.null, or mark the table with json.object"));
        }
        let item =
            |index| self.value(&table.raw_get(index)?).inspect_err(|_| self.path.insert(0, format!("[{index}]")));
        (1..=count).map(item).collect()
    }
}

fn invalid_key(key: &Value) -> Error {
    Error::item(match key {
        Value::Integer(_) | Value::String(_) => "a table mixes list items and named keys".into(),
        other => format!("JSON cannot have a {} as a key", other.type_name()),
    })
}
