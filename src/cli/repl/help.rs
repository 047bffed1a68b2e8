//! The REPL's `help`, for a name or for a value.

use std::rc::Rc;

use mlua::{Function, Lua, ObjectLike, Table, Value};

use super::complete::{class_of, resolve};
use crate::bridge::errors;
use crate::bridge::options::named_fields;
use crate::error::Result;
use crate::reference::{Catalog, plain_text};
use crate::terminal;

/// Where `:help` finds the function, even if the user has taken the global's name.
pub const REGISTRY_KEY: &str = "warrant.help";

const STANDARD_LIBRARIES: [&str; 10] =
    ["_G", "coroutine", "debug", "io", "math", "os", "package", "string", "table", "utf8"];

const INTRODUCTION: &str = "\
Type Lua code. An unfinished statement continues on the next line.
The built-in modules, such as models and json, need no require here.
  :help NAME, ?NAME, help(value)   show the docs of a module, function, method or type
  :reload                          load edited modules again; models stay loaded
  _                                the last value
  Tab completes, Ctrl-C cancels the line, and Ctrl-D or :quit exits.
";

pub fn install(lua: &Lua, catalog: Rc<Catalog>) -> Result<()> {
    let help = lua.create_function(move |lua, subject: Value| {
        // Read afresh for the docs of a module that was written or edited since the start.
        let text = describe(lua, &catalog, &subject).or_else(|_| describe(lua, &Catalog::read(), &subject))?;
        terminal::result(terminal::printable(&text).trim_end());
        Ok(())
    })?;
    lua.set_named_registry_value(REGISTRY_KEY, &help)?;
    Ok(lua.globals().set("help", help)?)
}

fn describe(lua: &Lua, catalog: &Catalog, subject: &Value) -> Result<String> {
    let by_name = |name: &str| catalog.find(name).map(|topics| plain_text::describe(catalog, &topics));
    match subject {
        Value::Nil => Ok(format!("{INTRODUCTION}\n{}", plain_text::index(&catalog.listed(None)))),
        Value::String(name) => {
            let name = name.to_string_lossy();
            let method = name
                .rsplit_once([':', '.'])
                .and_then(|(owner, method)| Some((class_of(&resolve(lua, owner))?, method)));
            match (method, resolve(lua, &name)) {
                (Some((class, method)), _) => by_name(&format!("{class}:{method}")),
                (None, Value::Nil) => by_name(&name),
                (None, value) => Ok(describe_value(lua, catalog, &value)),
            }
        }
        value => Ok(describe_value(lua, catalog, value)),
    }
}

fn describe_value(lua: &Lua, catalog: &Catalog, value: &Value) -> String {
    let name = class_of(value).or_else(|| name_in_modules(lua, value)).or_else(|| name_as_method(lua, catalog, value));
    if let Some(name) =
        name.as_ref().filter(|name| name.split('.').next().is_some_and(|module| STANDARD_LIBRARIES.contains(&module)))
    {
        let name = name.trim_start_matches("_G.");
        return format!(
            "{name} is part of Lua's standard library: https://www.lua.org/manual/5.4/manual.html#pdf-{name}"
        );
    }
    match (name.and_then(|name| catalog.find(&name).ok()), value.as_function().map(Function::info)) {
        (Some(topics), _) => plain_text::describe(catalog, &topics),
        (None, Some(function)) => {
            let place =
                format!("{}:{}", function.short_src.unwrap_or_default(), function.line_defined.unwrap_or_default());
            format!("a function from {place}, with no annotations")
        }
        (None, None) => format!("a {}; type its name to see it", errors::type_of(value)),
    }
}

/// A global counts only if it is one of Lua's functions, since the user's globals live there too.
fn name_in_modules(lua: &Lua, value: &Value) -> Option<String> {
    if !value.is_table() && !value.is_function() {
        return None;
    }
    let loaded: Table = lua.named_registry_value("_LOADED").ok()?;
    let key_in = |table: &Table| named_fields(table).find(|(_, field)| field == value).map(|(key, _)| key);
    let mut modules = named_fields(&loaded).filter(|(name, _)| name != "_G");
    let is_standard = |function: &Function| {
        function.info().short_src.is_some_and(|source| source == "[C]" || source == errors::HOST_MARK)
    };
    key_in(&loaded)
        .or_else(|| modules.find_map(|(module, table)| Some(format!("{module}.{}", key_in(table.as_table()?)?))))
        .or_else(|| {
            value
                .as_function()
                .filter(|function| is_standard(function))
                .and(key_in(&lua.globals()))
                .map(|key| format!("_G.{key}"))
        })
}

fn name_as_method(lua: &Lua, catalog: &Catalog, value: &Value) -> Option<String> {
    named_fields(&lua.globals()).find_map(|(_, global)| {
        let (object, mut methods) = (global.as_userdata()?, catalog.methods_of(&class_of(&global)?));
        let is_it = |name: &str| {
            name.rsplit(':').next().is_some_and(|own| object.get::<Value>(own).is_ok_and(|found| found == *value))
        };
        methods.find(|method| is_it(&method.name)).map(|method| method.name.clone())
    })
}
