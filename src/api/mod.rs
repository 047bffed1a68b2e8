//! The native Lua modules. Each converts, calls an engine, and converts back.
//! Their annotations, which are also their docs, are in `lib/warrant/`.

mod archive;
mod cluster;
mod fs;
mod http;
mod json;
mod jsonl;
pub mod llm;
mod lock;
mod mcp;
pub mod metric;
mod metrics;
mod models;
mod pdf;
mod process;
mod recorded_turns;
mod records;
pub mod run;
mod sealed;
mod search;
mod system;
mod task;
mod text;
mod tool_dependencies;
mod topology;
mod train;
mod train_classifier;
mod transcript;
mod validate;
mod vector;

use mlua::{FromLuaMulti, IntoLua, IntoLuaMulti, Lua, MultiValue, Table};

use crate::error::Result;

type Install = fn(&Module) -> Result<()>;

pub const MODULES: [(&str, Install); 22] = [
    ("archive", archive::install),
    ("cluster", cluster::install),
    ("fs", fs::install),
    ("http", http::install),
    ("json", json::install),
    ("jsonl", jsonl::install),
    ("llm", llm::install),
    ("mcp", mcp::install),
    ("metrics", metrics::install),
    ("models", models::install),
    ("pdf", pdf::install),
    ("process", process::install),
    ("records", records::install),
    ("run", run::install),
    ("sealed", sealed::install),
    ("search", search::install),
    ("system", system::install),
    ("task", task::install),
    ("text", text::install),
    ("topology", topology::install),
    ("train", train::install),
    ("validate", validate::install),
];

pub fn install(lua: &Lua) -> Result<()> {
    for (name, install) in MODULES {
        let module = Module::new(lua, name)?;
        install(&module)?;
        lua.register_module(&format!("warrant.{name}"), module.table)?;
    }
    Ok(())
}

/// A table of Rust functions, each of which knows its name for error messages.
pub struct Module<'a> {
    lua: &'a Lua,
    name: &'a str,
    pub table: Table,
}

impl<'a> Module<'a> {
    pub fn new(lua: &'a Lua, name: &'a str) -> Result<Self> {
        Ok(Self { lua, name, table: lua.create_table()? })
    }

    pub fn value(&self, name: &str, value: impl IntoLua) -> Result<()> {
        Ok(self.table.set(name, value)?)
    }

    pub fn function<A: FromLuaMulti, R: IntoLuaMulti>(
        &self,
        name: &str,
        function: impl Fn(&Lua, A) -> Result<R> + 'static,
    ) -> Result<()> {
        let full_name = format!("{}.{name}", self.name);
        let call =
            move |lua: &Lua, arguments| Ok(function(lua, A::from_lua_args(arguments, 1, Some(&full_name), lua)?)?);
        self.value(name, self.lua.create_function(call)?)
    }

    /// A function that may suspend the calling task.
    fn async_function<A: FromLuaMulti, R: IntoLuaMulti, F: Future<Output = Result<R>> + 'static>(
        &self,
        name: &str,
        function: impl Fn(Lua, A) -> F + 'static,
    ) -> Result<()> {
        let full_name = format!("{}.{name}", self.name);
        let call = move |lua: Lua, arguments: MultiValue| {
            let started = A::from_lua_args(arguments, 1, Some(&full_name), &lua).map(|args| function(lua, args));
            async move { Ok(started?.await?) }
        };
        self.value(name, self.lua.create_async_function(call)?)
    }
}
