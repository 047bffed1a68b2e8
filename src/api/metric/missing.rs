//! Notices a function that compares two fields of a row which has neither. `row.said == row.gold` is then true,
//! and no answer.

use std::cell::Cell;
use std::rc::Rc;

use mlua::{Lua, Table, Value};

use super::Selector;
use crate::bridge::from_json::Marks;
use crate::error::Result;

/// What the function finds in a field that the row lacks.
#[derive(Clone, Copy)]
enum Filling {
    /// With how often it has.
    Nil(usize),
    Alike,
    Distinct,
}

pub struct Watcher {
    metatable: Table,
    filling: Rc<Cell<Filling>>,
    marks: Marks,
}

impl Watcher {
    pub fn new(lua: &Lua) -> Result<Self> {
        let filling = Rc::new(Cell::new(Filling::Nil(0)));
        let own = filling.clone();
        let on_miss = lua.create_function(move |lua, (_, key): (Value, Value)| match own.get() {
            Filling::Nil(count) => {
                own.set(Filling::Nil(count + 1));
                Ok(Value::Nil)
            }
            Filling::Alike => lua.create_string("?").map(Value::String),
            Filling::Distinct => Ok(key),
        })?;
        Ok(Self { metatable: lua.create_table_from([("__index", on_miss)])?, filling, marks: Marks::of(lua) })
    }

    pub fn select(&self, selector: &Selector, row: &Value) -> Result<Option<Value>> {
        let is_plain = |table: &&Table| table.metatable().is_none_or(|own| own == self.marks.object);
        let (Selector::Function(_), Some(table)) = (selector, row.as_table().filter(is_plain)) else {
            return selector.select(row);
        };
        let own = table.metatable();
        table.set_metatable(Some(self.metatable.clone()))?;
        let with = |filling: Filling| {
            self.filling.set(filling);
            selector.select(row)
        };
        let value = with(Filling::Nil(0));
        let as_answer = |value: &Result<Option<Value>>| value.as_ref().ok()?.as_ref()?.as_boolean();
        // A test of whether fields are there gives the same for any values that they have.
        let is_void = matches!(self.filling.get(), Filling::Nil(2..))
            && as_answer(&value).is_some_and(|answer| {
                as_answer(&with(Filling::Alike)) == Some(answer) && as_answer(&with(Filling::Distinct)) == Some(!answer)
            });
        table.set_metatable(own)?;
        value.map(|value| value.filter(|_| !is_void))
    }
}
