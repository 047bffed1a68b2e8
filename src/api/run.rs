//! `warrant.run`

use std::path::PathBuf;

use mlua::{Function, Lua, Table, UserData, Value};
use serde_json::{Map, Value as Json, json};

use super::{Module, lock};
use crate::bridge::context::Context;
use crate::bridge::from_json::{self, returned};
use crate::bridge::{options, to_json};
use crate::error::{Error, Result};
use crate::runs::manifest::MANIFEST;
use crate::runs::stored::{self, StoredRun};
use crate::terminal;

const RESERVED_FIELDS: [&str; 7] = ["count_failed", "estimates", "items", "rows", "failed", "group", "error"];

pub fn install(module: &Module) -> Result<()> {
    module.function("seed", |lua, ()| Ok(Context::of(lua).seed))?;
    module.function("id", |lua, ()| Ok(Context::of(lua).recorder().open()?.0.to_owned()))?;
    module.function("dir", |lua, ()| Ok(Context::of(lua).recorder().open()?.1.to_owned()))?;
    module.function("record", record)?;
    module.function("calls", |lua, ()| returned(lua, &{ Context::of(lua).recorder().calls }))?;
    module.function("provenance", |lua, ()| {
        returned(lua, &{ Context::of(lua).current_recorder().provenance_so_far() })
    })?;
    module.function("on_stop", |lua, function: Function| {
        let number = Context::of(lua).stop_hooks.add(function);
        Ok(lua.create_function(move |lua, ()| {
            Context::of(lua).stop_hooks.remove(number);
            Ok(())
        })?)
    })?;
    module.function("log", |_, message: String| {
        terminal::note(&message);
        Ok(())
    })?;
    module.function("warn", |_, message: String| {
        terminal::warn(&message);
        Ok(())
    })?;
    module.function("stop", |_, message: String| Err::<(), _>(Error::setup(message)))?;
    module.function("misuse", |_, message: String| Err::<(), _>(Error::usage(message)))?;
    module.function("check_output", check_output)?;
    module.function("may_overwrite", |lua, ()| Ok(Context::of(lua).outputs.may_overwrite.get()))?;
    module.function("report", |lua, (text, summary, failure): (String, Table, _)| {
        Ok(Report { text, summary: object(to_json::convert(lua, &Value::Table(summary))?)?, failure })
    })?;
    module.function("command", command)?;
    module.async_function("lock", lock::take)?;
    module.function("find", |lua, id: String| note_and_convert(lua, &stored::find(&runs_folder(lua), &id)?))?;
    module.function("list", |lua, stage: Option<String>| {
        stored::list_in(&runs_folder(lua), stage.as_deref())
            .iter()
            .map(|run| stored(lua, run))
            .collect::<Result<Vec<_>>>()
    })?;
    module.function("latest", |lua, stage: Option<String>| {
        stored::latest(&runs_folder(lua), stage.as_deref()).map(|run| note_and_convert(lua, &run)).transpose()
    })
}

fn check_output(lua: &Lua, (flag, path, inputs): (String, Option<PathBuf>, Option<Table>)) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    // Flags that were not given leave gaps.
    let inputs = inputs.iter().flat_map(Table::pairs::<Value, PathBuf>).map(|pair| pair.map(|(_, input)| input));
    let inputs = inputs.collect::<mlua::Result<Vec<_>>>()?;
    Context::of(lua).declare_output(&flag, &path, &inputs).map_err(Error::for_all_items)
}

/// Runs a command line of warrant's.
pub struct Commands(pub Box<dyn Fn(Vec<String>) -> Result<Ending>>);

/// A command's exit code and its summary.
pub type Ending = (u8, Json);

fn command(lua: &Lua, options::List(words): options::List<String>) -> Result<Value> {
    let commands = lua.app_data_ref::<Commands>().ok_or_else(|| Error::setup("a config cannot run a command"))?;
    let (code, summary) = commands.0(words)?;
    Context::of(lua).check_not_stopped()?;
    from_json::data(lua, &json!({ "ok": code == 0, "code": code, "summary": summary }))
}

/// A command's result in both its forms.
pub struct Report {
    pub text: String,
    pub summary: Map<String, Json>,
    pub failure: Option<String>,
}

impl UserData for Report {}

fn object(json: Json) -> Result<Map<String, Json>> {
    options::map_or_empty(json).map_err(Error::item)
}

fn record(lua: &Lua, fields: Table) -> Result<()> {
    let mut fields = object(to_json::convert(lua, &Value::Table(fields))?)?;
    if let Some(name) = RESERVED_FIELDS.iter().find(|name| fields.contains_key(**name)) {
        return Err(Error::setup(format!("run.record cannot set '{name}', which warrant itself records")));
    }
    let metrics = fields.remove("metrics").map(object).transpose().map_err(|error| error.within("metrics"))?;
    let context = Context::of(lua);
    let mut recorder = context.recorder();
    for (name, value) in metrics.unwrap_or_default() {
        if !matches!(value, Json::Number(_) | Json::Null) {
            return Err(Error::item(format!("the metric {name} must be a number or json.null")));
        }
        recorder.payload.metrics.insert(name, value);
    }
    recorder.payload.extend(fields);
    if recorder.leaves_no_run {
        return Ok(());
    }
    recorder.open()?;
    recorder.save_progress()
}

fn runs_folder(lua: &Lua) -> PathBuf {
    Context::of(lua).files.for_reading(stored::ROOT)
}

/// Its manifest counts as an input, so that a replay finds the same run.
fn note_and_convert(lua: &Lua, run: &StoredRun) -> Result<Value> {
    Context::of(lua).note_saved_work(&run.dir.join(MANIFEST).to_string_lossy());
    stored(lua, run)
}

fn stored(lua: &Lua, run: &StoredRun) -> Result<Value> {
    let files = &Context::of(lua).files;
    let (dir, rows) = (files.relative(&run.dir), run.rows_path().map(|path| files.relative(path)));
    returned(lua, &json!({ "id": run.id(), "dir": dir, "rows": rows, "manifest": run.manifest }))
}
