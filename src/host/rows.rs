//! What an experiment's items came to, as rows in its run.

use std::collections::{BTreeMap, HashSet};

use mlua::Value;
use serde_json::{Map, Value as Json};

use super::Host;
use crate::bridge::{errors, to_json};
use crate::error::{Error, Kind, Result};
use crate::terminal;

/// Further failures are only counted; each is in its row.
const SHOWN_FAILURES: usize = 10;

pub struct Item {
    pub id: Json,
    /// Otherwise its id is its position.
    pub has_own_id: bool,
    /// Its row has these even if it fails.
    pub fields: Map<String, Json>,
    pub value: Value,
}

pub fn has_failed(row: &Json) -> bool {
    row.get("error").is_some()
}

/// Rows end in any order and are written in input order.
pub struct Rows<'a> {
    host: &'a Host,
    waiting: BTreeMap<usize, Json>,
    next: usize,
    written: usize,
    failed: usize,
    shown: HashSet<String>,
}

impl<'a> Rows<'a> {
    pub fn new(host: &'a Host) -> Self {
        Self { host, waiting: BTreeMap::new(), next: 0, written: 0, failed: 0, shown: HashSet::new() }
    }

    pub fn add(&mut self, index: usize, item: &Item, outcome: Result<Value>) -> Result<()> {
        let id = &item.id;
        let mut row = Map::from_iter([("id".into(), id.clone())]);
        row.extend(item.fields.clone());
        match outcome.and_then(|returned| self.fields_of(&returned)) {
            Ok(mut fields) => {
                if item.has_own_id && fields.shift_remove("id").is_some_and(|other| other != *id) {
                    self.warn_once("a row keeps its item's id, not the one that it returns");
                }
                row.extend(fields);
            }
            Err(error) if error.kind != Kind::Item => return Err(error),
            Err(error) => {
                row.insert("error".into(), error.message.as_str().into());
                self.report(id, error);
            }
        }
        self.waiting.insert(index, row.into());
        Ok(())
    }

    fn fields_of(&self, returned: &Value) -> Result<Map<String, Json>> {
        let mut fields = match to_json::convert(&self.host.lua, returned).map_err(|error| error.within("its row"))? {
            Json::Object(fields) => fields,
            Json::Array(items) if items.is_empty() => Map::new(),
            _ => return Err(errors::expected("row to return a table with named fields", returned)),
        };
        fields.retain(|name, value| name != "error" || !matches!(value, Json::Null | Json::Bool(false)));
        Ok(fields)
    }

    fn warn_once(&mut self, message: &str) {
        if self.shown.insert(message.into()) {
            terminal::warn(message);
        }
    }

    fn report(&mut self, id: &Json, mut error: Error) {
        if self.shown.len() < SHOWN_FAILURES && self.shown.insert(error.message.clone()) {
            if self.shown.len() > 1 {
                error.traceback.clear();
            }
            terminal::error(&format!("item {id}: {}", errors::describe(&error)));
        }
    }

    pub fn write_next(&mut self) -> Result<Option<Json>> {
        let Some(row) = self.waiting.remove(&self.next) else { return Ok(None) };
        self.next += 1;
        self.write(&row).map(|()| Some(row))
    }

    pub fn write(&mut self, row: &Json) -> Result<()> {
        self.host.context.recorder().rows()?.append(row)?;
        self.written += 1;
        self.failed += usize::from(has_failed(row));
        Ok(())
    }

    /// After a stop, finished rows may still be waiting behind one that never will finish.
    /// Gives the number of failed rows.
    pub fn close(mut self) -> Result<usize> {
        std::mem::take(&mut self.waiting).values().try_for_each(|row| self.write(row))?;
        self.host
            .context
            .recorder()
            .payload
            .extend([("rows".into(), self.written.into()), ("failed".into(), self.failed.into())]);
        Ok(self.failed)
    }
}
