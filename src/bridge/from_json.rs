//! JSON into Lua values, built while the text is parsed.

use std::fmt;

use mlua::{Lua, Table, Value};
use serde::Serialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::error::{Error, Result};

/// The metatables that say whether a table is an object or an array where its keys cannot.
#[derive(Clone)]
pub struct Marks {
    pub object: Table,
    pub array: Table,
}

impl Marks {
    pub fn install(lua: &Lua) -> mlua::Result<()> {
        lua.set_app_data(Self { object: lua.create_table()?, array: lua.create_table()? });
        Ok(())
    }

    pub fn of(lua: &Lua) -> Self {
        lua.app_data_ref::<Self>().expect("every Lua state has the marks").clone()
    }
}

#[derive(Clone, Copy)]
pub struct Builder<'a> {
    lua: &'a Lua,
    marks: &'a Marks,
    keep_null_fields: bool,
}

impl<'a> Builder<'a> {
    /// For the user's data, where null is kept as `json.null`.
    pub fn exact(lua: &'a Lua, marks: &'a Marks) -> Self {
        Self { lua, marks, keep_null_fields: true }
    }
}

/// The user's data, with its nulls.
pub fn data(lua: &Lua, value: &serde_json::Value) -> Result<Value> {
    Builder::exact(lua, &Marks::of(lua)).deserialize(value).map_err(Error::item)
}

/// What an API function returns. An absent field is nil, because `json.null` is truthy.
pub fn returned(lua: &Lua, value: &impl Serialize) -> Result<Value> {
    let builder = Builder { lua, marks: &Marks::of(lua), keep_null_fields: false };
    serde_json::to_value(value).and_then(|value| builder.deserialize(value)).map_err(Error::item)
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::NULL)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Boolean(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Integer(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(i64::try_from(value).map_or(Value::Number(value as f64), Value::Integer))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Value::Number(value))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.lua.create_string(value).map(Value::String).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let table = self.lua.create_table().map_err(de::Error::custom)?;
        while let Some(item) = items.next_element_seed(self)? {
            table.raw_push(item).map_err(de::Error::custom)?;
        }
        Ok(Value::Table(table))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let table = self.lua.create_table_with_capacity(0, 4).map_err(de::Error::custom)?;
        while let Some((key, value)) = fields.next_entry_seed(self, self)? {
            if self.keep_null_fields || !value.is_null() {
                table.raw_set(key, value).map_err(de::Error::custom)?;
            }
        }
        table.set_metatable(Some(self.marks.object.clone())).map_err(de::Error::custom)?;
        Ok(Value::Table(table))
    }
}
