//! Turns the outcome of each item into a row, and writes the rows to the run.

use std::collections::{BTreeMap, HashSet};

use mlua::Value;
use serde_json::{Map, Value as Json, json};

use super::items::Item;
use crate::api::metric::DATA_ERROR;
use crate::bridge::{errors, to_json};
use crate::error::{Error, Kind, Result};
use crate::formats::jsonl::Appender;
use crate::host::Host;
use crate::runs::fingerprints::{self, Fingerprint};
use crate::terminal;

/// Further failures are only counted; each is in its row.
const MAX_SHOWN_FAILURES: usize = 10;

pub fn has_failed(row: &Json) -> bool {
    row.get("error").is_some()
}

/// Rows end in any order and are written in input order.
pub struct Rows<'a> {
    host: &'a Host,
    waiting: BTreeMap<usize, (Json, Fingerprint)>,
    fingerprints: Option<Appender>,
    written: usize,
    failed: usize,
    shown: HashSet<String>,
}

impl<'a> Rows<'a> {
    pub fn new(host: &'a Host) -> Self {
        Self { host, waiting: BTreeMap::new(), fingerprints: None, written: 0, failed: 0, shown: HashSet::new() }
    }

    pub fn add(&mut self, index: usize, item: &Item, outcome: Result<Value>) -> Result<()> {
        let id = &item.id;
        let mut row = Map::from_iter([("id".into(), id.clone())]);
        row.extend(self.rename_data_error(item.fields.clone(), item));
        let mut fingerprint = item.fingerprint.clone();
        match outcome.and_then(|returned| self.fields_of(&returned)) {
            Ok(mut fields) => {
                if fingerprint.has_id && fields.shift_remove("id").is_some_and(|other| other != *id) {
                    self.host.context.warn_once("a row keeps its item's id, not the one that it returns");
                }
                fingerprint.has_id |= fields.contains_key("id");
                row.extend(self.rename_data_error(fields, item));
            }
            Err(error) if error.kind != Kind::Item => return Err(error),
            Err(error) => {
                row.insert("error".into(), error.message.as_str().into());
                self.report(id, error);
            }
        }
        row.retain(|name, value| name != "error" || !matches!(value, Json::Null | Json::Bool(false)));
        if let Some((name, group)) = item.group.clone().filter(|_| row.contains_key("error")) {
            row.entry(name).or_insert(group);
        }
        self.waiting.insert(index, (row.into(), fingerprint));
        Ok(())
    }

    /// An `error` that is only carried over from the item is a column of the data, and no failure.
    fn rename_data_error(&self, mut fields: Map<String, Json>, item: &Item) -> Map<String, Json> {
        if !item.own_error.is_null() && fields.get("error") == Some(&item.own_error) {
            fields.shift_remove("error");
            fields.insert(DATA_ERROR.into(), item.own_error.clone());
            self.host.context.warn_once(&format!(
                "the items' field `error` is stored as `{DATA_ERROR}`, since `error` marks a row that failed"
            ));
        }
        fields
    }

    fn fields_of(&self, returned: &Value) -> Result<Map<String, Json>> {
        match to_json::convert(&self.host.lua, returned).map_err(|error| error.within("its row"))? {
            Json::Object(fields) => Ok(fields),
            Json::Array(items) if items.is_empty() => Ok(Map::new()),
            _ => Err(errors::expected("row to return a table with named fields", returned)),
        }
    }

    fn report(&mut self, id: &Json, mut error: Error) {
        if self.shown.len() < MAX_SHOWN_FAILURES && self.shown.insert(error.message.clone()) {
            if self.shown.len() > 1 {
                error.traceback.clear();
            }
            terminal::error(&format!("item {id}: {}", errors::describe(&error)));
        }
    }

    pub fn write_next(&mut self) -> Result<Option<Json>> {
        let Some((row, item)) = self.waiting.remove(&self.written) else { return Ok(None) };
        self.write(&row, Some(&item)).map(|()| Some(row))
    }

    pub fn write(&mut self, row: &Json, item: Option<&Fingerprint>) -> Result<()> {
        let mut recorder = self.host.context.recorder();
        recorder.rows()?.append(row)?;
        if let Some(item) = item {
            let file = match &mut self.fingerprints {
                Some(file) => file,
                none => {
                    let path = self.host.context.files.for_writing(recorder.open()?.1.join(fingerprints::FILE))?;
                    none.insert(Appender::open(&path)?)
                }
            };
            file.append(&json!(item))?;
        }
        self.written += 1;
        self.failed += usize::from(has_failed(row));
        Ok(())
    }

    /// After a stop, finished rows may still be waiting behind one that never will finish.
    /// Gives the number of failed rows.
    pub fn close(mut self) -> Result<usize> {
        std::mem::take(&mut self.waiting).values().try_for_each(|(row, item)| self.write(row, Some(item)))?;
        let context = &self.host.context;
        let payload = &mut context.recorder().payload;
        (payload.rows, payload.failed) = (Some(self.written).into(), self.failed.into());
        // A merge has summed these from its shards.
        for (count, items) in
            [(&mut payload.refused, &context.refused_items), (&mut payload.cut_off, &context.cut_off_items)]
        {
            if count.is_missing() {
                *count = items.borrow().len().into();
            }
        }
        Ok(self.failed)
    }
}
