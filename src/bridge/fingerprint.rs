//! Digests of an item, which may hold much more than its own data, and things that are not data.

use mlua::{Table, Value};
use sha2::{Digest, Sha256};

use crate::runs::fingerprints::{Fingerprint, is_prose};

/// These keep the cost of an item small even if it refers to a whole corpus.
const MOST_VALUES: usize = 400;
const LARGEST_TABLE: usize = 200;
const DEEPEST: usize = 4;
const DEEPEST_IN_A_NAME: usize = 8;
const LONGEST_TEXT: usize = 16 << 10;
const MOST_TEXTS: usize = 8;

/// `item` may be what the experiment's `pair_by` gave.
pub fn of(item: &Value) -> Fingerprint {
    let mut walk = Walk::new(DEEPEST, true);
    walk.add(item, 0);
    Fingerprint { item: short(walk.whole), texts: walk.texts, ..Fingerprint::default() }
}

/// Of one field of an item, without its decimals, for the item's name.
pub fn of_field(field: &Value) -> String {
    let mut walk = Walk::new(DEEPEST_IN_A_NAME, false);
    walk.add(field, 1);
    short(walk.whole)
}

fn short(hasher: Sha256) -> String {
    hex::encode(&hasher.finalize()[..8])
}

struct Walk {
    whole: Sha256,
    texts: Vec<String>,
    room: usize,
    deepest: usize,
    takes_decimals: bool,
}

impl Walk {
    fn new(deepest: usize, takes_decimals: bool) -> Self {
        Self { whole: Sha256::new(), texts: Vec::new(), room: MOST_VALUES, deepest, takes_decimals }
    }

    fn add(&mut self, value: &Value, depth: usize) {
        let Some(room) = self.room.checked_sub(1) else { return };
        self.room = room;
        match value {
            Value::String(text) => self.add_text(&text.as_bytes()),
            Value::Table(table) if depth < self.deepest => {
                for (key, field) in sorted_fields(table).into_iter().filter(|(key, _)| depth > 0 || key != "id") {
                    self.whole.update(key);
                    self.add(&field, depth + 1);
                }
            }
            Value::Number(_) if !self.takes_decimals => {}
            Value::Boolean(_) | Value::Integer(_) | Value::Number(_) => {
                self.whole.update(value.to_string().unwrap_or_default());
            }
            _ => {}
        }
        self.whole.update([0]);
    }

    fn add_text(&mut self, text: &[u8]) {
        let (start, rest) = text.split_at(text.len().min(LONGEST_TEXT / 2));
        let end = &rest[rest.len().saturating_sub(LONGEST_TEXT / 2)..];
        let digest = short(Sha256::new().chain_update(start).chain_update(end).chain_update(rest.len().to_le_bytes()));
        self.whole.update(&digest);
        if self.texts.len() < MOST_TEXTS && is_prose(start) {
            self.texts.push(digest);
        }
    }
}

fn sorted_fields(table: &Table) -> Vec<(String, Value)> {
    let pairs: Vec<_> = table.pairs::<Value, Value>().flatten().take(LARGEST_TABLE + 1).collect();
    if pairs.len() > LARGEST_TABLE {
        // Which of its named keys come first differs between processes. A list's order does not.
        return (1..)
            .map(|index: usize| index.to_string())
            .zip(table.sequence_values().flatten())
            .take(LARGEST_TABLE)
            .collect();
    }
    let is_plain = |(key, _): &(Value, Value)| key.is_string() || key.is_integer();
    let named = pairs.into_iter().filter(is_plain).map(|(key, value)| (key.to_string().unwrap_or_default(), value));
    let mut fields: Vec<_> = named.collect();
    fields.sort_by(|(a, _), (b, _)| a.cmp(b));
    fields
}
