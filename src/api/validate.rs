//! `warrant.validate`

use mlua::{BorrowedStr, FromLua, Lua, Table, Value};
use serde_json::{Value as Json, json};

use super::Module;
use crate::bridge::from_json::returned;
use crate::bridge::{errors, to_json};
use crate::error::Result;
use crate::validate::{citations, schema, sno};

pub fn install(module: &Module) -> Result<()> {
    module.function("schema", check_schema)?;
    module.function("sno", |lua, text: BorrowedStr| returned(lua, &sno::parse(&text)))?;
    module.function("citations", |lua, (Ids(cited), Ids(given))| returned(lua, &citations::check(&cited, &given)))
}

fn check_schema(lua: &Lua, (schema, value): (Value, Value)) -> Result<Value> {
    let schema = match to_json::convert(lua, &schema)? {
        Json::Array(items) if items.is_empty() => json!({}),
        schema => schema,
    };
    returned(lua, &schema::check(&schema, &to_json::convert(lua, &value)?)?)
}

/// Document ids as text, from a list of ids or from the claims of a parsed SNO.
struct Ids(Vec<String>);

impl FromLua for Ids {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        let table = Table::from_lua(value, lua)?;
        let ids: Vec<Value> = match table.get::<Option<Vec<Table>>>("claims")? {
            Some(claims) => claims.iter().map(|claim| claim.get("document")).collect::<mlua::Result<_>>()?,
            None => table.sequence_values().collect::<mlua::Result<_>>()?,
        };
        let as_text = |id: Value| match id {
            Value::String(_) | Value::Integer(_) => id.to_string(),
            Value::Number(number) => Ok(number.to_string()),
            other => Err(errors::expected("ids that are strings or numbers", &other).into()),
        };
        ids.into_iter().filter(|id| !id.is_nil()).map(as_text).collect::<mlua::Result<_>>().map(Self)
    }
}
