//! Notices when a metric's function reads fields that a row lacks. `row.said == row.gold` is then true, but it is
//! not a measurement.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use mlua::{Lua, Table, Value};

use super::Selector;
use crate::bridge::from_json::JsonMetatables;
use crate::error::Result;

/// What the function finds in a field that the row lacks.
#[derive(Clone, Copy, Default)]
enum Filling {
    #[default]
    Nil,
    Same,
    Distinct,
}

#[derive(Default)]
struct Call {
    filling: Cell<Filling>,
    misses: Cell<usize>,
    /// The row that was copied for the call. Its own metatable may know a field by another spelling.
    original: RefCell<Option<Table>>,
}

pub struct MissingFields<'a> {
    lua: &'a Lua,
    metatable: Table,
    call: Rc<Call>,
    object_mark: Table,
}

impl<'a> MissingFields<'a> {
    pub fn new(lua: &'a Lua) -> Result<Self> {
        let call = Rc::<Call>::default();
        let own = call.clone();
        let on_miss = lua.create_function(move |lua, (_, key): (Value, Value)| {
            let found = own.original.borrow().as_ref().map_or(Ok(Value::Nil), |row| row.get(&key))?;
            own.misses.set(own.misses.get() + usize::from(found.is_nil()));
            match own.filling.get() {
                Filling::Nil => Ok(found),
                Filling::Same => lua.create_string("?").map(Value::String),
                Filling::Distinct => Ok(key),
            }
        })?;
        let metatable = lua.create_table_from([("__index", on_miss)])?;
        Ok(Self { lua, metatable, call, object_mark: JsonMetatables::of(lua).object })
    }

    fn is_plain(&self, row: &Table) -> bool {
        row.metatable().is_none_or(|own| own == self.object_mark)
    }

    /// Calls the function, and counts the missing fields that it reads.
    fn call(&self, selector: &Selector, row: &Table, filling: Filling) -> Result<Option<Value>> {
        let original = Some(row.clone()).filter(|row| !self.is_plain(row));
        let copy = original.as_ref().map(|row| self.lua.create_table_from(row.pairs::<Value, Value>().flatten()));
        let watched = copy.transpose()?.unwrap_or_else(|| row.clone());
        self.call.original.replace(original);
        self.call.filling.set(filling);
        self.call.misses.set(0);
        let own = watched.metatable();
        watched.set_metatable(Some(self.metatable.clone()))?;
        let value = selector.select(&Value::Table(watched.clone()));
        watched.set_metatable(own)?;
        value
    }

    /// `None` also if the function only compared missing fields with each other.
    pub fn select(&self, selector: &Selector, row: &Value) -> Result<Option<Value>> {
        let (Selector::Function(_), Some(row)) = (selector, row.as_table().filter(|row| self.is_plain(row))) else {
            return selector.select(row);
        };
        let value = self.call(selector, row, Filling::Nil)?;
        let answer_with = |filling| self.call(selector, row, filling).ok()??.as_boolean();
        // A test of whether fields are there gives the same for any values that they have.
        let compares_missing = self.call.misses.get() >= 2
            && value.as_ref().and_then(Value::as_boolean).is_some_and(|answer| {
                answer_with(Filling::Same) == Some(answer) && answer_with(Filling::Distinct) == Some(!answer)
            });
        Ok(value.filter(|_| !compares_missing))
    }

    /// For a row that failed. The outer `None` says that the function raised, or read any field that the row lacks.
    pub fn select_if_known(&self, selector: &Selector, row: &Value) -> Result<Option<Option<Value>>> {
        let (Selector::Function(_), Value::Table(row)) = (selector, row) else {
            return Ok(selector.select(row)?.map(Some));
        };
        match self.call(selector, row, Filling::Nil) {
            Err(error) if error.is_fatal() => Err(error),
            outcome => Ok(outcome.ok().filter(|_| self.call.misses.get() == 0)),
        }
    }
}
