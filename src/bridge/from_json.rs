//! JSON into Lua values, built while the text is parsed.

use std::borrow::Cow;
use std::fmt;

use mlua::{IntoLua, Lua, Table, Value};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use super::record_table;
use crate::error::{Error, Result};
use crate::formats::non_finite;

/// The metatables that say whether a table is an object or an array where its keys cannot.
#[derive(Clone)]
pub struct JsonMetatables {
    pub object: Table,
    pub array: Table,
}

impl JsonMetatables {
    pub fn of(lua: &Lua) -> Self {
        lua.app_data_ref::<Self>().expect("every Lua state has the marks").clone()
    }

    pub fn is_object(&self, metatable: &Table) -> bool {
        *metatable == self.object || record_table::is_metatable(metatable)
    }
}

#[derive(Clone, Copy)]
pub struct Builder<'a> {
    lua: &'a Lua,
    marks: &'a JsonMetatables,
    keep_null_fields: bool,
}

impl<'a> Builder<'a> {
    /// For the user's data, where null is kept as `json.null`.
    pub fn exact(lua: &'a Lua, marks: &'a JsonMetatables) -> Self {
        Self { lua, marks, keep_null_fields: true }
    }
}

/// The user's data, with its nulls.
pub fn data(lua: &Lua, value: &serde_json::Value) -> Result<Value> {
    Builder::exact(lua, &JsonMetatables::of(lua)).deserialize(value).map_err(Error::item)
}

/// What an API function returns. An absent field is nil, because `json.null` is truthy.
pub fn returned(lua: &Lua, value: &impl Serialize) -> Result<Value> {
    let builder = Builder { lua, marks: &JsonMetatables::of(lua), keep_null_fields: false };
    serde_json::to_value(value).and_then(|value| builder.deserialize(value)).map_err(Error::item)
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        ValueVisitor(self, self.lua).deserialize(input)
    }
}

/// Where a value goes. That is faster than handing each one back up through the parser.
trait Destination {
    type Output;

    fn put(self, value: impl IntoLua) -> mlua::Result<Self::Output>;

    fn is_field(&self) -> bool {
        false
    }
}

impl Destination for &Lua {
    type Output = Value;

    fn put(self, value: impl IntoLua) -> mlua::Result<Value> {
        value.into_lua(self)
    }
}

enum Member<'a> {
    Next(&'a Table),
    Field(&'a Table, &'a str),
}

impl Destination for Member<'_> {
    type Output = ();

    fn put(self, value: impl IntoLua) -> mlua::Result<()> {
        match self {
            Self::Next(table) => table.raw_push(value),
            Self::Field(table, key) => table.raw_set(key, value),
        }
    }

    fn is_field(&self) -> bool {
        matches!(self, Self::Field(..))
    }
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

struct ValueVisitor<'a, P>(Builder<'a>, P);

impl<P: Destination> ValueVisitor<'_, P> {
    fn put<E: de::Error>(self, value: impl IntoLua) -> Result<P::Output, E> {
        self.1.put(value).map_err(E::custom)
    }
}

impl<'de, P: Destination> DeserializeSeed<'de> for ValueVisitor<'_, P> {
    type Value = P::Output;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<P::Output, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de, P: Destination> Visitor<'de> for ValueVisitor<'_, P> {
    type Value = P::Output;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<P::Output, E> {
        let is_dropped = self.1.is_field() && !self.0.keep_null_fields;
        self.put(if is_dropped { Value::Nil } else { Value::NULL })
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<P::Output, E> {
        self.put(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<P::Output, E> {
        self.put(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<P::Output, E> {
        match i64::try_from(value) {
            Ok(value) => self.put(value),
            Err(_) => self.put(value as f64),
        }
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<P::Output, E> {
        self.put(value)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<P::Output, E> {
        match non_finite::infinity_of(value) {
            Some(infinity) => self.put(infinity),
            None => self.put(value),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<P::Output, A::Error> {
        let table = self.0.lua.create_table().map_err(de::Error::custom)?;
        while items.next_element_seed(ValueVisitor(self.0, Member::Next(&table)))?.is_some() {}
        self.put(&table)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<P::Output, A::Error> {
        let table = self.0.lua.create_table_with_capacity(0, 4).map_err(de::Error::custom)?;
        while let Some(Key(key)) = fields.next_key()? {
            fields.next_value_seed(ValueVisitor(self.0, Member::Field(&table, &key)))?;
        }
        table.set_metatable(Some(self.0.marks.object.clone())).map_err(de::Error::custom)?;
        self.put(&table)
    }
}
