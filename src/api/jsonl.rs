//! `warrant.jsonl`

use std::io::{BufWriter, Seek, Write};
use std::path::PathBuf;

use mlua::{Function, Lua, Value};
use serde::Deserialize;

use super::Module;
use crate::bridge::context::Context;
use crate::bridge::from_json::{Builder, JsonMetatables};
use crate::bridge::options::Options;
use crate::bridge::scheduler::Items;
use crate::bridge::to_json;
use crate::error::{OnFile, Result};
use crate::formats::jsonl::{Appender, Reader, line_of};
use crate::workspace;

pub fn install(module: &Module) -> Result<()> {
    module.function("rows", |lua, (path, Options(options)): (String, Options<ReadOptions>)| {
        iterator(lua, open(lua, &path, options.resume)?)
    })?;
    module.function("lines", lines)?;
    module.function("read", read)?;
    module.async_function("write", write)?;
    module.function("append", |lua, (path, row): (PathBuf, Value)| {
        let row = to_json::convert(lua, &row)?;
        Appender::open_shared(&Context::of(lua).write_in_place(&path)?)?.append(&row)
    })
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ReadOptions {
    resume: bool,
}

fn open(lua: &Lua, path: &str, resume: bool) -> Result<Reader> {
    let context = Context::of(lua);
    if resume {
        // Work to resume is never a shipped sample.
        context.files.metadata(path)?;
    }
    let reader = Reader::new(context.files.open_text(path)?, path, resume);
    context.note_read(path, resume);
    Ok(reader)
}

pub fn iterator(lua: &Lua, reader: Reader) -> Result<Function> {
    let (mut open_reader, marks) = (Some(reader), JsonMetatables::of(lua));
    Ok(lua.create_function_mut(move |lua, ()| {
        if let Some(reader) = &mut open_reader
            && let Some(row) = reader.next(Builder::exact(lua, &marks))?
        {
            return Ok((row, Some(reader.line())));
        }
        // Closes the file now, not when Lua collects the iterator.
        open_reader = None;
        Ok((Value::Nil, None))
    })?)
}

fn lines(lua: &Lua, path: String) -> Result<Function> {
    let (mut reader, marks) = (open(lua, &path, false)?, JsonMetatables::of(lua));
    Ok(lua.create_function_mut(move |lua, ()| {
        Ok(match reader.next_or_broken(Builder::exact(lua, &marks))? {
            None => (None, Value::Nil, None),
            Some(Ok(row)) => (Some(reader.line()), row, None),
            Some(Err(why)) => (Some(reader.line()), Value::Nil, Some(why)),
        })
    })?)
}

fn read(lua: &Lua, (path, Options(options)): (String, Options<ReadOptions>)) -> Result<mlua::Table> {
    let (mut reader, marks, rows) = (open(lua, &path, options.resume)?, JsonMetatables::of(lua), lua.create_table()?);
    while let Some(row) = reader.next(Builder::exact(lua, &marks))? {
        rows.raw_push(row)?;
    }
    Ok(rows)
}

/// Rows gather in a nameless file first, so `rows` may be reading the file that it replaces.
pub async fn write(lua: Lua, (path, mut rows): (PathBuf, Items)) -> Result<usize> {
    let (context, place) = (Context::of(&lua), Context::of(&lua).files.for_writing(&path)?);
    let mut draft = BufWriter::new(tempfile::tempfile_in(workspace::create_parent(&place)?).cannot("write", &path)?);
    let mut count = 0;
    while let Some(row) = rows.next().await? {
        count += 1;
        let row = to_json::convert(&lua, &row).map_err(|error| error.within(format!("row {count}")))?;
        draft.write_all(line_of(&row).as_bytes()).cannot("write", &path)?;
    }
    draft.rewind().cannot("write", &path)?;
    context.replace(&path, |place| workspace::write_whole(place, draft.get_ref()))?;
    Ok(count)
}
