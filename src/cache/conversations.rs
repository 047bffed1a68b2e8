//! Language models' calls in the cache. Each turn of an episode repeats all earlier ones, so the
//! long parts of a request are stored once, and named by their digests.

use rusqlite::{Connection, TransactionBehavior};
use serde_json::{Value, json};

use super::pending_spend::Charge;
use super::{Cache, Entry, draw_owners};
use crate::digest::Hash;
use crate::error::{Error, Result};
use crate::json::compare;
use crate::{digest, secrets};

const MAX_INLINE_BYTES: usize = 256;
/// At most this many of the equally near requests are read in full.
const MAX_CANDIDATES: usize = 20_000;

/// Each field of a request, and each of its messages singly.
fn parts_of(request: &mut Value) -> Vec<&mut Value> {
    let mut parts = Vec::new();
    for (name, value) in request.as_object_mut().into_iter().flatten() {
        match (name.as_str(), value) {
            ("messages", Value::Array(messages)) => parts.extend(messages),
            (_, value) => parts.push(value),
        }
    }
    parts
}

/// Replaces the long parts by their digests, and also returns each digest with its text.
fn pack(request: &Value) -> (Value, Vec<(String, String)>) {
    let (mut packed, mut taken) = (request.clone(), Vec::new());
    for part in parts_of(&mut packed) {
        let text = part.to_string();
        if text.len() > MAX_INLINE_BYTES {
            let name = hex::encode(&digest::of_json(part.take())[..16]);
            *part = json!({ "$part": name });
            taken.push((name, text));
        }
    }
    (packed, taken)
}

fn unpack(db: &Connection, mut request: Value) -> rusqlite::Result<Value> {
    for part in parts_of(&mut request) {
        if let Some(name) = part["$part"].as_str() {
            let text: String =
                db.prepare_cached("SELECT json FROM parts WHERE name = ?")?.query_row([name], |row| row.get(0))?;
            *part = serde_json::from_str(&text).unwrap_or_default();
        }
    }
    Ok(request)
}

pub fn failure_key(key: &Hash) -> Hash {
    digest::of_json(json!({ "failure": hex::encode(key) }))
}

impl Cache {
    /// Stores a reply, its charge and the draw that owns it in one step.
    pub fn put_conversation(
        &self,
        entry: &Entry,
        is_billed: bool,
        charge: Option<Charge>,
        owner: Option<&str>,
    ) -> Result<()> {
        let (request, parts) = pack(&secrets::hidden_json(entry.request));
        self.on_writable(|db| {
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for part in parts {
                transaction.prepare_cached("INSERT OR IGNORE INTO parts VALUES (?, ?)")?.execute(part)?;
            }
            entry.insert(&transaction, &request, is_billed)?;
            charge.iter().try_for_each(|charge| charge.insert(&transaction))?;
            owner.iter().try_for_each(|draw| draw_owners::insert(&transaction, &entry.key, draw))?;
            transaction.commit()
        })
    }

    /// Stores why a call failed its item. It never counts as a reply: only a replay reads it.
    pub fn put_failure(&self, key: &Hash, message: &str) -> Result<()> {
        let sql = "REPLACE INTO calls (key, model, request, reply) VALUES (?, '', '{}', ?)";
        self.on_writable(|db| {
            db.execute(sql, (failure_key(key), secrets::hidden_message(message).as_bytes())).map(drop)
        })
    }

    pub fn failure(&self, key: &Hash) -> Result<Option<Error>> {
        Ok(self.get(&failure_key(key))?.map(|message| Error::item(String::from_utf8_lossy(&message))))
    }

    /// The stored request to a language model that is most like this one.
    pub fn nearest_conversation(&self, request: &Value) -> Result<Option<Value>> {
        let (packed, mut best) = (pack(request).0, None::<(f64, Value)>);
        for layer in self.layers()?.iter_mut() {
            layer.with_connection(|db| {
                for candidate in candidates(db, &packed)? {
                    let candidate = unpack(db, candidate)?;
                    let distance = compare::distance(&candidate, request);
                    if best.as_ref().is_none_or(|(least, _)| distance < *least) {
                        best = Some((distance, candidate));
                    }
                }
                Ok(())
            })?;
        }
        Ok(best.map(|(_, nearest)| nearest))
    }
}

/// The packed requests that differ from this one in the fewest parts.
fn candidates(db: &Connection, packed: &Value) -> rusqlite::Result<Vec<Value>> {
    let (mut fewest, mut tied) = (usize::MAX, Vec::new());
    let mut query =
        db.prepare("SELECT request FROM calls WHERE request ->> 'call' = ? AND request ->> 'to' NOT NULL")?;
    for text in query.query_map([packed["call"].as_str()], |row| row.get::<_, String>(0))? {
        let candidate: Value = serde_json::from_str(&text?).unwrap_or_default();
        let count = compare::count(&candidate, packed);
        if count < fewest {
            (fewest, tied) = (count, Vec::new());
        }
        if count == fewest && tied.len() < MAX_CANDIDATES {
            tied.push(candidate);
        }
    }
    Ok(tied)
}
