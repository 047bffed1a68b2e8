//! A record as a Lua table. It holds each field once, and its metatable finds a field by any spelling of its name.

use std::cell::RefCell;
use std::rc::Rc;

use mlua::{Function, Lua, Table, Value};

use super::from_json;
use crate::error::{Error, Result};
use crate::formats::records::{Keys, Record, other_key};

/// In a row's metatable: for each cell that could not be read, its key and why.
const FAULTS: &str = "__faults";
/// There too: those cells and any infinities, as the file has them.
const WRITTEN: &str = "__written";

/// Builds the rows of one file.
pub struct RecordTables {
    /// Of the rows that have no fault, which share it.
    metatable: Table,
    pairs: Function,
}

impl RecordTables {
    pub fn new(lua: &Lua, path: &str, keys: Rc<RefCell<Keys>>) -> Result<Self> {
        let (path, read_keys) = (path.to_owned(), keys.clone());
        let index = lua.create_function(move |_, (row, name): (Table, Value)| {
            let Some(name) = name.as_string().map(|name| name.to_string_lossy()) else { return Ok(Value::Nil) };
            let keys = read_keys.borrow();
            let key = key_in(&row, &keys, &name);
            let fault =
                faults(&row).map(|faults| faults.raw_get::<Option<String>>(key.as_str())).transpose()?.flatten();
            match fault.or_else(|| keys.ambiguity(&name).map(|why| format!("{path}: {why}"))) {
                Some(why) => Err(Error::item(why).into()),
                None => row.raw_get(key),
            }
        })?;
        let assign = lua.create_function(move |_, (row, name, value): (Table, Value, Value)| {
            let key = name.as_string().map(|name| key_in(&row, &keys.borrow(), &name.to_string_lossy()));
            let (key, faults) = (key.as_deref(), faults(&row));
            let corrected = faults.filter(|faults| faults.contains_key(key).unwrap_or_default());
            corrected.iter().try_for_each(|faults| faults.raw_remove(key))?;
            if corrected.is_some() || !row.raw_get::<Value>(key)?.is_nil() {
                row.raw_set(key, value)
            } else {
                row.raw_set(name, value)
            }
        })?;
        let pairs = lua.create_function(|lua, row: Table| {
            Ok((lua.globals().get::<Value>("next")?, as_written(lua, &row, false)?.unwrap_or(row)))
        })?;
        let metatable = lua.create_table_from([("__index", index), ("__newindex", assign)])?;
        metatable.raw_set(FAULTS, false)?;
        Ok(Self { metatable, pairs })
    }

    pub fn table(&self, lua: &Lua, record: Record) -> Result<Table> {
        let Value::Table(row) = from_json::data(lua, &record.fields.into())? else { unreachable!("a map is a table") };
        let mut metatable = self.metatable.clone();
        if !record.written.is_empty() {
            metatable = lua.create_table_from(metatable.pairs::<Value, Value>().flatten())?;
            metatable.raw_set(FAULTS, lua.create_table_from(record.faults)?)?;
            metatable.raw_set(WRITTEN, lua.create_table_from(record.written)?)?;
            metatable.raw_set("__pairs", &self.pairs)?;
        }
        row.set_metatable(Some(metatable))?;
        Ok(row)
    }
}

pub fn is_metatable(metatable: &Table) -> bool {
    metatable.raw_get::<Value>(FAULTS).is_ok_and(|faults| !faults.is_nil())
}

fn faults(row: &Table) -> Option<Table> {
    row.metatable()?.raw_get::<Value>(FAULTS).ok()?.as_table().cloned()
}

/// The key of the field that a script means by this name, whether the row has it or not.
fn key_in(row: &Table, keys: &Keys, name: &str) -> String {
    let is_in = |table: &Table, key: &str| table.raw_get::<Value>(key).is_ok_and(|value| !value.is_nil());
    let holds = |key: &str| is_in(row, key) || faults(row).is_some_and(|faults| is_in(&faults, key));
    let key = keys.of(name);
    if holds(&key) { key } else { other_key(name).filter(|other| holds(other)).unwrap_or(key) }
}

/// A plain copy, with the cells that could not be read and the infinities as they were written. None if it has neither.
pub fn as_written(lua: &Lua, row: &Table, with_infinities: bool) -> mlua::Result<Option<Table>> {
    let written = row.metatable().map(|metatable| metatable.raw_get::<Option<Table>>(WRITTEN)).transpose()?.flatten();
    let (Some(written), Some(faults)) = (written, faults(row)) else { return Ok(None) };
    let copy = lua.create_table_from(row.pairs::<Value, Value>().flatten())?;
    for pair in written.pairs::<String, Value>() {
        let (key, cell) = pair?;
        let is_infinite = copy.raw_get::<Value>(key.as_str())?.as_number().is_some_and(f64::is_infinite);
        if faults.contains_key(key.as_str())? || with_infinities && is_infinite {
            copy.raw_set(key, cell)?;
        }
    }
    Ok(Some(copy))
}
