//! What a script turns out to be, once its file has run.

use mlua::{Function, Lua, MultiValue, Table, Value, Variadic};

use super::experiment::Experiment;
use super::flags::Flag;
use super::{Host, loader};
use crate::bridge::options::{self, field};
use crate::error::{Error, Result};
use crate::workspace::{self, Source};

const COMMAND_KEYS: [&str; 4] = ["about", "flags", "stage", "main"];
const EXPERIMENT_KEYS: [&str; 16] = [
    "about",
    "flags",
    "stage",
    "items",
    "row",
    "metrics",
    "group",
    "concurrency",
    "show",
    "identify",
    "pair_by",
    "count_failed",
    "lead",
    "finish",
    "volatile",
    "columns",
];

pub enum Script {
    /// It has done its work already, and returned these.
    Plain(MultiValue),
    Declared(Box<Declared>),
}

pub struct Declared {
    pub about: String,
    pub flags: Vec<Flag>,
    pub stage: Option<String>,
    pub body: Body,
}

pub enum Body {
    Main(Function),
    Experiment(Box<Experiment>),
}

impl Script {
    pub fn evaluate(host: &Host, source: &Source, arguments: &[String]) -> Result<Self> {
        let arg = host.lua.create_sequence_from(arguments.iter().map(String::as_str))?;
        arg.set(0, source.path.as_str())?;
        host.lua.globals().set("arg", arg)?;
        loader::search_beside(&host.lua, &source.path)?;
        let chunk = loader::compile(&host.lua, source)?;
        let returned: MultiValue = host.call(&chunk, arguments.iter().map(String::as_str).collect::<Variadic<_>>())?;
        match returned.front().and_then(Value::as_table).filter(|table| is_declaration(table)) {
            Some(table) => {
                let declared = Declared::parse(&host.lua, table).map_err(|error| error.within(&source.path))?;
                Ok(Self::Declared(declared.into()))
            }
            None => Ok(Self::Plain(returned)),
        }
    }
}

/// Generous, so that a misspelt key is reported rather than making a script that does nothing.
fn is_declaration(table: &Table) -> bool {
    let get = |key: &str| table.raw_get::<Value>(key).unwrap_or(Value::Nil);
    let has_function = || table.pairs::<Value, Value>().flatten().any(|(_, value)| value.is_function());
    ["about", "flags", "items", "row", "main"].iter().any(|key| !get(key).is_nil()) && has_function()
}

impl Declared {
    fn parse(lua: &Lua, table: &Table) -> Result<Self> {
        let body = if let Some(main) = field(table, "main")? {
            options::refuse_unknown_keys(table, "key of a command", &COMMAND_KEYS)?;
            Body::Main(main)
        } else {
            options::refuse_unknown_keys(table, "key", &[&EXPERIMENT_KEYS[..], &["main"]].concat())?;
            Body::Experiment(Experiment::parse(table)?.into())
        };
        let stage: Option<String> = field(table, "stage")?;
        stage.as_deref().map_or(Ok(()), check_stage)?;
        Ok(Self {
            about: field(table, "about")?.unwrap_or_default(),
            flags: field(table, "flags")?.map_or(Ok(Vec::new()), |flags| Flag::declared(lua, &flags))?,
            stage,
            body,
        })
    }
}

pub fn check_stage(stage: &str) -> Result<()> {
    match stage.is_empty() || stage.contains('/') || !workspace::stays_inside(stage) {
        true => Err(Error::item("stage must be the name of one folder")),
        false => Ok(()),
    }
}
