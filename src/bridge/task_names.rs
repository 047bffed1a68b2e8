//! Names for the parts of a run's work, which are the same in each run whatever the timing, the limit or the shard.
//! Which draw a sampled request gets follows from the name of the place that asks.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use mlua::{Function, Value};
use serde_json::json;

use super::fingerprint;
use crate::digest;

/// A longer text is named by its digest.
const MAX_NAME_BYTES: usize = 48;

/// Names the items of one list, in its order. Adding, removing or moving an item leaves the others' names alone.
#[derive(Default)]
pub struct ItemNames(HashMap<[u8; 8], u32>);

impl ItemNames {
    pub fn next(&mut self, item: &Value) -> String {
        let name = name_of(item);
        let key = *digest::of_json(name.as_str().into()).first_chunk().expect("a hash has eight bytes");
        match *self.0.entry(key).and_modify(|count| *count += 1).or_insert(1) {
            1 => name,
            count => format!("{name} ({count})"),
        }
    }
}

/// Decimals are left out, since times and scores differ between runs and machines.
fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.to_string_lossy()),
        Value::Integer(number) => Some(number.to_string()),
        Value::Boolean(truth) => Some(truth.to_string()),
        _ => None,
    }
}

fn name_of(item: &Value) -> String {
    let short_digest = |content| hex::encode(&digest::of_json(content)[..8]);
    let id = item.as_table().map_or_else(|| item.clone(), |table| table.get("id").unwrap_or(Value::Nil));
    match (id.as_number().map(|number| number.to_string()).filter(|_| item.is_table()).or(text_of(&id)), item) {
        (Some(text), _) if text.len() <= MAX_NAME_BYTES => json!(text).to_string(),
        (Some(text), _) => short_digest(text.into()),
        (None, Value::Table(table)) => {
            let fields = table.pairs::<Value, Value>().flatten();
            // Each has its own room, so that one which refers to a whole corpus does not crowd out the others.
            let content =
                |field: &Value| text_of(field).or_else(|| field.is_table().then(|| fingerprint::of_field(field)));
            short_digest(fields.filter_map(|(key, field)| text_of(&key).zip(content(&field))).collect())
        }
        (None, other) => other.type_name().into(),
    }
}

/// Where a task works. No two tasks that run at once have the same name.
pub struct Place {
    pub name: String,
    /// The key and the draw of its last reply, for a transcript.
    pub last_draw: Cell<Option<(String, String)>>,
    open_maps: Cell<usize>,
    /// By the line that defines the map's function.
    failed_maps: RefCell<HashMap<Option<usize>, usize>>,
}

impl Place {
    pub fn new(name: String) -> Self {
        Self { name, last_draw: Cell::default(), open_maps: Cell::default(), failed_maps: RefCell::default() }
    }

    /// Maps that follow each other name their items alike, so that adding one moves no other's draws.
    pub fn open_map(&self, function: &Function) -> OpenMap<'_> {
        let line = function.info().line_defined;
        let failures = self.failed_maps.borrow().get(&line).copied().unwrap_or(0);
        // A map's iterator may start a map of its own.
        let mut prefix = format!("{} {}", self.name, ">".repeat(self.open_maps.replace(self.open_maps.get() + 1) + 1));
        if failures > 0 {
            prefix += &format!(" try {}", failures + 1);
        }
        OpenMap { parent: self, line, prefix, names: ItemNames::default() }
    }
}

/// A `task.map` that is under way.
pub struct OpenMap<'a> {
    parent: &'a Place,
    line: Option<usize>,
    prefix: String,
    names: ItemNames,
}

impl OpenMap<'_> {
    pub fn place_of(&mut self, item: &Value) -> Place {
        Place::new(format!("{} {}", self.prefix, self.names.next(item)))
    }

    /// How far its cancelled calls had come depends on timing, so another try must not count on from there.
    pub fn note_failure(&self) {
        *self.parent.failed_maps.borrow_mut().entry(self.line).or_default() += 1;
    }
}

impl Drop for OpenMap<'_> {
    fn drop(&mut self) {
        self.parent.open_maps.set(self.parent.open_maps.get() - 1);
    }
}
