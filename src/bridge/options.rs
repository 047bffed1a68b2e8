//! Option tables, parsed into structs so that a mistyped key is never ignored.

use mlua::{FromLua, Lua, Table, Value};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use serde_path_to_error::Segment;

use super::{errors, to_json};
use crate::error::{Error, Kind, Result};
use crate::text::suggest;

/// An argument that is a table of options, or nil for the defaults.
pub struct Options<T>(pub T);

impl<T: DeserializeOwned> FromLua for Options<T> {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        Ok(Self(parse(lua, &value)?))
    }
}

/// `T` should have `deny_unknown_fields`.
pub fn parse<T: DeserializeOwned>(lua: &Lua, value: &Value) -> Result<T> {
    if !value.is_table() && !value.is_nil() && !value.is_null() {
        return Err(errors::expected("a table of options", value).with_kind(Kind::Setup));
    }
    from_json(to_json::convert(lua, value).map_err(|error| error.with_kind(Kind::Setup))?)
}

/// The same for a table that has been converted.
pub fn from_json<T: DeserializeOwned>(json: Json) -> Result<T> {
    let json = match json {
        Json::Object(fields) => fields,
        Json::Null => serde_json::Map::new(),
        Json::Array(items) if items.is_empty() => serde_json::Map::new(),
        Json::Array(_) => return Err(Error::setup("expected a table of named options, got a list")),
        other => return Err(Error::setup(format!("expected a table of named options, got {other}"))),
    };
    serde_path_to_error::deserialize(Json::Object(json))
        .map_err(|error| Error::setup(reword(&lua_path(error.path()), &error.inner().to_string())))
}

/// With lists counted from 1.
fn lua_path(path: &serde_path_to_error::Path) -> String {
    let step = |segment: &Segment| match segment {
        Segment::Seq { index } => format!("[{}]", index + 1),
        named => format!(".{named}"),
    };
    path.iter().map(step).collect::<String>().trim_start_matches('.').into()
}

/// serde's complaint in Lua's terms.
fn reword(path: &str, complaint: &str) -> String {
    let quoted: Vec<&str> = complaint.split('`').skip(1).step_by(2).collect();
    match quoted.split_first() {
        Some((typed, known)) if complaint.starts_with("unknown field") => suggest::unknown("option", typed, known),
        Some((typed, known)) if complaint.starts_with("unknown variant") => suggest::unknown(path, typed, known),
        Some((name, _)) if complaint.starts_with("missing field") => match path {
            "" => format!("'{name}' is missing"),
            _ => format!("{path}: '{name}' is missing"),
        },
        _ => {
            let words = [
                ("invalid type: ", "got "),
                ("invalid value: ", "got "),
                ("a nonzero usize", "a whole number of 1 or more"),
                ("a nonzero u64", "a whole number of 1 or more"),
                ("usize", "a whole number of 0 or more"),
                ("u64", "a whole number of 0 or more"),
                ("u32", "a whole number of 0 or more"),
                ("f64", "a number"),
                ("f32", "a number"),
                ("floating point", "number"),
                ("sequence", "list"),
                ("map", "table"),
                ("struct Message", "a message"),
                ("struct Datum", "a table with tokens and weights"),
                ("struct Tool", "a tool"),
                ("`", ""),
            ];
            format!("{path}: {}", words.iter().fold(complaint.to_owned(), |text, (rust, lua)| text.replace(rust, lua)))
        }
    }
}

/// The same check for a table that holds functions, and so cannot become a struct.
pub fn refuse_unknown_keys(table: &Table, what: &str, known: &[&str]) -> Result<()> {
    let mut keys = table.pairs::<Value, Value>().map(|pair| pair?.0.to_string()).collect::<mlua::Result<Vec<_>>>()?;
    keys.sort();
    match keys.iter().find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(Error::setup(suggest::unknown(what, key, known))),
        None => Ok(()),
    }
}

/// A table's field, with its key in any error.
pub fn field<T: FromLua>(table: &Table, key: &str) -> Result<Option<T>> {
    table.get(key).map_err(|error| Error::from(error).within(key))
}

/// A table's string keys with their values.
pub fn named_fields(table: &Table) -> impl Iterator<Item = (String, Value)> + use<> {
    let named = |(key, value): (Value, Value)| Some((key.as_string()?.to_string_lossy(), value));
    table.pairs().flatten().filter_map(named).collect::<Vec<_>>().into_iter()
}

/// A table with nothing in it, which converts to a list, stands for an empty map too.
pub fn map_or_empty<'de, D: serde::Deserializer<'de>, T: DeserializeOwned + Default>(input: D) -> Result<T, D::Error> {
    match serde::Deserialize::deserialize(input)? {
        fields @ Json::Object(_) => from_json(fields).map_err(serde::de::Error::custom),
        Json::Array(items) if items.is_empty() => Ok(T::default()),
        _ => Err(serde::de::Error::custom("expected a table with named keys")),
    }
}

/// An argument that is a list. One with gaps or named keys is refused, not read in part.
pub struct List<T>(pub Vec<T>);

impl<T: FromLua> FromLua for List<T> {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        let table = Table::from_lua(value, lua)?;
        let items: Vec<T> = table.sequence_values().collect::<mlua::Result<_>>()?;
        if table.pairs::<Value, Value>().count() != items.len() {
            return Err(Error::item("expected a list, got a table with gaps or named keys").into());
        }
        Ok(Self(items))
    }
}
