//! The flags that a script declares, and the values that they may take.

use mlua::{Lua, Table, Value};
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use crate::bridge::{from_json, options, to_json};
use crate::error::{Error, Result};
use crate::text::suggest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FlagType {
    String,
    Number,
    Integer,
    Boolean,
    /// Of strings.
    List,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Flag {
    /// The key in the script's table.
    #[serde(skip)]
    pub name: String,
    pub default: Option<Json>,
    pub help: String,
    #[serde(rename = "type")]
    declared_type: Option<FlagType>,
    pub choices: Vec<String>,
    min: Option<f64>,
    max: Option<f64>,
    pub required: bool,
    /// Its place, from 1, if it is given without a name.
    pub position: Option<usize>,
}

impl Flag {
    /// In order of name, since a Lua table has no order.
    pub fn declared(lua: &Lua, table: &Table) -> Result<Vec<Self>> {
        let mut flags = Vec::new();
        for pair in table.pairs::<String, Value>() {
            let (name, declaration) = pair?;
            flags.push(Self::parse(lua, &name, &declaration).map_err(|error| error.within(format!("flag '{name}'")))?);
        }
        flags.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(flags)
    }

    fn parse(lua: &Lua, name: &str, declaration: &Value) -> Result<Self> {
        if !name.starts_with(char::is_alphabetic) || !name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
            return Err(Error::item("a name starts with a letter and holds letters, digits, _ and -"));
        }
        let mut flag = match declaration {
            Value::Table(_) => options::parse(lua, declaration)?,
            default => Self { default: Some(to_json::convert(lua, default)?), ..Self::default() },
        };
        flag.name = name.into();
        if let Some(default) = &flag.default {
            flag.check(default).map_err(|why| Error::item(why).within("its default"))?;
        }
        Ok(flag)
    }

    /// As typed after `--`.
    pub fn long(&self) -> String {
        self.name.replace('_', "-")
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.long() == name.replace('_', "-")
    }

    pub fn flag_type(&self) -> FlagType {
        self.declared_type.unwrap_or(match self.default {
            Some(Json::Bool(_)) => FlagType::Boolean,
            Some(Json::Number(_)) => FlagType::Number,
            Some(Json::Array(_)) => FlagType::List,
            _ => FlagType::String,
        })
    }

    /// A value as typed on the command line.
    pub fn read(&self, text: &str) -> Result<Json, String> {
        let number = || text.parse::<i64>().map(Json::from).ok().or_else(|| text.parse::<f64>().ok().map(Json::from));
        let value = match self.flag_type() {
            FlagType::Number | FlagType::Integer => number().unwrap_or_default(),
            FlagType::List => text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect(),
            FlagType::String | FlagType::Boolean => text.into(),
        };
        self.check(&value).map(|()| value)
    }

    pub fn check(&self, value: &Json) -> Result<(), String> {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let (fits, wanted) = match self.flag_type() {
            FlagType::String => (value.is_string(), "a string"),
            FlagType::Number => (value.is_number(), "a number"),
            FlagType::Integer => (value.is_i64(), "a whole number"),
            FlagType::Boolean => (value.is_boolean(), "true or false"),
            FlagType::List => (value.is_array() && items.iter().all(Json::is_string), "a list of strings"),
        };
        if !fits {
            return Err(format!("expected {wanted}"));
        }
        let is_no_choice = |item: &&str| !self.choices.is_empty() && !self.choices.iter().any(|choice| choice == item);
        if let Some(item) = items.iter().filter_map(Json::as_str).find(is_no_choice) {
            return Err(suggest::unknown("choice", item, &self.choices));
        }
        match (value.as_f64(), self.min, self.max) {
            (Some(number), Some(min), _) if number < min => Err(format!("expected at least {min}")),
            (Some(number), _, Some(max)) if number > max => Err(format!("expected at most {max}")),
            _ => Ok(()),
        }
    }
}

/// The table that a script gets. Reading a flag that it never declared is an error, not nil.
pub fn to_table(lua: &Lua, declared: &[Flag], values: &Map<String, Json>) -> Result<Table> {
    let table = lua.create_table()?;
    for (name, value) in values {
        table.set(name.as_str(), from_json::data(lua, value)?)?;
    }
    let names: Vec<String> = declared.iter().map(|flag| flag.name.clone()).collect();
    let refuse_undeclared = lua.create_function(move |_, (_, key): (Table, Value)| match key.as_string() {
        Some(key) if !names.iter().any(|name| key == name) => {
            Err(Error::setup(suggest::unknown("flag", &key.to_string_lossy(), &names)).into())
        }
        _ => Ok(Value::Nil),
    })?;
    table.set_metatable(Some(lua.create_table_from([("__index", refuse_undeclared)])?))?;
    Ok(table)
}
