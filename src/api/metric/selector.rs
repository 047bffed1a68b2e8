//! How a metric takes a value from a row.

use std::collections::BTreeSet;

use mlua::{FromLua, Function, Lua, Table, Value};

use crate::bridge::errors;
use crate::bridge::options::named_fields;
use crate::error::{Error, Result};
use crate::formats::records::field_name;
use crate::terminal;
use crate::text::suggest;

/// Where a row keeps its item's own `error`, since that name marks a failure.
pub const DATA_ERROR: &str = "data_error";

#[derive(Clone)]
pub enum Selector {
    /// A name, or names joined by dots.
    Field(String),
    Function(Function),
    Itself,
}

impl FromLua for Selector {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        match value {
            Value::String(field) => Ok(Self::Field(field.to_str()?.to_owned())),
            Value::Function(function) => Ok(Self::Function(function)),
            other => Err(errors::expected("a field name or a function", &other).into()),
        }
    }
}

impl Selector {
    /// `None` for nil and null.
    pub fn select(&self, row: &Value) -> Result<Option<Value>> {
        let child = |parent: &Value, name: &str| parent.as_table().map_or(Ok(Value::Nil), |table| table.get(name));
        let value = match self {
            Self::Field(path) => match child(row, path)? {
                Value::Nil => match path.split('.').try_fold(row.clone(), |parent, name| child(&parent, name))? {
                    // An item that was returned as the row is stored with its fields' plain names.
                    Value::Nil if path == "error" => child(row, DATA_ERROR)?,
                    Value::Nil => child(row, &field_name(path))?,
                    nested => nested,
                },
                whole_name => whole_name,
            },
            Self::Function(function) => function.call(row)?,
            Self::Itself => row.clone(),
        };
        Ok(Some(value).filter(|value| !value.is_nil() && !value.is_null()))
    }

    pub fn as_number(&self, value: &Value, is_yes_or_no: bool) -> Result<f64> {
        let number = value.as_boolean().map(f64::from).or(value.as_f64()).or(value.as_i64().map(|n| n as f64));
        if let Some(number) = number.filter(|n| if is_yes_or_no { *n == 0.0 || *n == 1.0 } else { n.is_finite() }) {
            return Ok(number);
        }
        let wanted = if is_yes_or_no { "true or false" } else { "a number or a boolean" };
        let source = if let Self::Field(field) = self { format!(" in '{field}'") } else { String::new() };
        let got = number.map_or_else(|| errors::type_of(value).to_owned(), |number| number.to_string());
        Err(Error::item(format!("expected {wanted}{source}, got {got}")))
    }

    /// A field that no row has is unmeasured, unless it looks like a misspelling of one that they do have.
    pub fn warn_if_mistyped(&self, rows: &Table) -> Result<()> {
        let Self::Field(field) = self else { return Ok(()) };
        let mut fields = BTreeSet::new();
        for row in rows.sequence_values::<Value>() {
            fields.extend(row?.as_table().into_iter().flat_map(named_fields).map(|(name, _)| name));
        }
        if let Some(hint) =
            suggest::near_miss(field, &fields).filter(|_| !fields.contains(field) && !field.contains('.'))
        {
            terminal::warn(&format!("no row has the field '{field}'{hint}"));
        }
        Ok(())
    }
}
