//! Finds Lua files, the workspace's before the shipped ones, and notes each that it loads.

use std::collections::BTreeMap;
use std::path::Path;

use mlua::chunk::ChunkMode;
use mlua::{Function, Lua, Table, Value};

use super::Host;
use crate::bridge::context::Context;
use crate::bridge::errors::{HOST_MARK, SHIPPED_MARK};
use crate::bridge::options::named_fields;
use crate::error::{Error, Result};
use crate::text::suggest;
use crate::workspace::{Origin, Source, copies};

/// The modules that came from files, by name.
#[derive(Default)]
struct Required(BTreeMap<String, Source>);

pub fn install(lua: &Lua) -> Result<()> {
    lua.set_app_data(Required::default());
    let package: Table = lua.globals().get("package")?;
    package.set("path", "?.lua;?/init.lua")?;
    let preloaded: Function = package.get::<Table>("searchers")?.get(1)?;
    let from_files = lua.create_function(|lua, name: String| {
        let source = Context::of(lua).files.source(&locate(lua, &name)?)?;
        required(lua).0.insert(name, source.clone());
        Ok((compile(lua, &source)?, source.path))
    })?;
    Ok(package.set("searchers", [preloaded, from_files])?)
}

fn required(lua: &Lua) -> mlua::AppDataRefMut<'_, Required> {
    lua.app_data_mut().expect("the loader was installed")
}

/// Lets a script require the files that lie beside it.
pub fn search_beside(lua: &Lua, script: &str) -> Result<()> {
    let Some(folder) = Path::new(script).parent().filter(|folder| !folder.as_os_str().is_empty()) else {
        return Ok(());
    };
    let package: Table = lua.globals().get("package")?;
    Ok(package.set("path", format!("{}/?.lua;{}", folder.display(), package.get::<String>("path")?))?)
}

fn locate(lua: &Lua, name: &str) -> Result<String> {
    let own_templates: String = lua.globals().get::<Table>("package")?.get("path")?;
    let templates = ["lib/?.lua", "lib/?/init.lua"].into_iter().chain(own_templates.split(';'));
    let stem = name.replace('.', "/");
    let paths: Vec<String> = templates.map(|template| template.replace('?', &stem)).collect();
    let files = &Context::of(lua).files;
    let stored = paths.iter().find(|path| files.stored(path).is_some());
    let found = stored.or_else(|| paths.iter().find(|path| files.exists(path)));
    found.cloned().ok_or_else(|| not_found(lua, name))
}

fn not_found(lua: &Lua, name: &str) -> Error {
    let suggestion = suggest::module_near_miss(name, &Context::of(lua).files.module_names()).unwrap_or_default();
    let mut message = format!("module '{name}' not found: there is no lib/{}.lua{suggestion}", name.replace('.', "/"));
    if let Some(path) = requiring_file(lua).filter(|path| copies::shadows_shipped(path)) {
        let name = copies::name_of(&path);
        message += &format!(
            "\n{path} is a copy of a shipped file, and the module may have moved since it was copied; \
             see `warrant edit --diff {name}`"
        );
    }
    Error::setup(message)
}

/// The chunk name of the innermost Lua file on the stack, which is a path unless the file is shipped.
fn requiring_file(lua: &Lua) -> Option<String> {
    let file_at = |level| lua.inspect_stack(level, |frame| Some(frame.source().source?.strip_prefix('@')?.to_owned()));
    (0..).map_while(file_at).flatten().find(|name| !name.starts_with(HOST_MARK))
}

/// Compiles a file under a name that errors can point at, and records it for the run.
pub fn compile(lua: &Lua, source: &Source) -> Result<Function> {
    Context::of(lua).recorder().note_lua(source);
    let mark = if matches!(source.origin, Origin::Shipped | Origin::Copied) { SHIPPED_MARK } else { "" };
    let shebang_as_comment = if source.text.starts_with("#!") { "--" } else { "" };
    let chunk = lua.load(format!("{shebang_as_comment}{}", source.text)).set_mode(ChunkMode::Text);
    Ok(chunk.set_name(format!("@{mark}{}", source.path)).into_function()?)
}

/// If any module's file has changed, loads them all again, since others may hold values from it.
/// Gives the names of those that changed. After an error, the old modules stay.
pub fn reload(host: &Host) -> Result<Vec<String>> {
    let loaded = host.loaded_modules()?;
    let before = required(&host.lua).0.clone();
    let mut old: Vec<(&String, Value)> = Vec::new();
    let mut changed = Vec::new();
    for (name, source) in &before {
        let module: Value = loaded.get(name.as_str())?;
        if !module.is_nil() {
            let now = locate(&host.lua, name).and_then(|path| host.context.files.source(&path))?;
            changed.extend((now.text != source.text).then(|| name.clone()));
            old.push((name, module));
        }
    }
    if changed.is_empty() {
        return Ok(changed);
    }
    old.iter().try_for_each(|(name, _)| loaded.set(name.as_str(), Value::Nil))?;
    let new = old.iter().map(|(name, _)| host.require::<Value>(name)).collect::<Result<Vec<_>>>();
    if new.is_err() {
        old.iter().try_for_each(|(name, module)| loaded.set(name.as_str(), module))?;
        required(&host.lua).0.clone_from(&before);
    }
    for ((_, old), new) in old.iter().zip(new?) {
        forward(&host.lua, old, &new)?;
    }
    Ok(changed)
}

/// Makes variables that hold the old module reach the new one: globals by assignment, and others
/// because the old table passes everything on.
fn forward(lua: &Lua, old: &Value, new: &Value) -> Result<()> {
    if old == new || !old.is_table() && !old.is_function() {
        return Ok(());
    }
    for (name, _) in named_fields(&lua.globals()).filter(|(_, value)| value == old) {
        lua.globals().set(name, new)?;
    }
    if let (Value::Table(old), Value::Table(new)) = (old, new) {
        let metatable = lua.create_table_from([("__index", new), ("__newindex", new)])?;
        metatable.set("__pairs", lua.globals().get::<Function>("pairs")?.bind(new)?)?;
        metatable.set("__len", lua.create_function(|_, new: Table| new.len())?.bind(new)?)?;
        old.clear()?;
        old.set_metatable(Some(metatable))?;
    }
    Ok(())
}
