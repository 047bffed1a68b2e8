//! Storing a model's reply under its request's key, and finding it again.

use rusqlite::{Connection, OptionalExtension, TransactionBehavior};
use serde_json::{Value, json};

use super::Cache;
use crate::digest::{self, Hash};
use crate::error::Result;
use crate::{secrets, terminal, workspace};

/// The key of `request` put to the model whose identity has the digest `model`.
pub fn key(model: &str, request: &Value) -> Hash {
    digest::of_json(json!({ "model": model, "request": request }))
}

pub struct Entry<'a> {
    pub key: Hash,
    pub model: &'a str,
    pub request: &'a Value,
    pub reply: &'a [u8],
}

impl Entry<'_> {
    /// `stored_request` is its request in the form to store, with keys hidden.
    pub(super) fn insert(&self, db: &Connection, stored_request: &Value, is_billed: bool) -> rusqlite::Result<()> {
        let sql =
            "INSERT OR IGNORE INTO calls (key, model, request, reply, billed, checksum) VALUES (?, ?, ?, ?, ?, ?)";
        let row = (self.key, self.model, stored_request.to_string(), self.reply, is_billed, checksum(self.reply));
        db.prepare_cached(sql)?.execute(row).map(drop)
    }
}

/// SQLite notices damage to its own structure, and none to the values in it.
fn checksum(reply: &[u8]) -> String {
    digest::of_bytes(reply)[..16].into()
}

impl Cache {
    /// A damaged reply counts as absent.
    pub fn get(&self, key: &Hash) -> Result<Option<Vec<u8>>> {
        self.first_found(|db| {
            // A read-only file of an older format has no column of checksums.
            let found: Option<(Vec<u8>, Option<String>)> = (db.prepare_cached("SELECT * FROM calls WHERE key = ?")?)
                .query_row([key], |row| Ok((row.get("reply")?, row.get("checksum").ok())))
                .optional()?;
            match found {
                Some((reply, Some(stored))) if stored != checksum(&reply) => {
                    let path = workspace::relative(db.path().unwrap_or_default());
                    terminal::warn(&format!("the cache {path} holds a damaged reply, which is not used"));
                    // Makes room for the new one, unless the file is read-only.
                    let _ = db.execute("DELETE FROM calls WHERE key = ?", [key]);
                    Ok(None)
                }
                intact => Ok(intact.map(|(reply, _)| reply)),
            }
        })
    }

    pub fn has(&self, key: &Hash) -> Result<bool> {
        let find = |db: &mut Connection| db.prepare_cached("SELECT 1 FROM calls WHERE key = ?")?.exists([key]);
        Ok(self.first_found(|db| Ok(find(db)?.then_some(())))?.is_some())
    }

    pub fn put<'a>(&self, entries: impl IntoIterator<Item = Entry<'a>>) -> Result<()> {
        self.on_writable(|db| {
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for entry in entries {
                entry.insert(&transaction, &secrets::hidden_json(entry.request), false)?;
            }
            transaction.commit()
        })
    }

    pub fn count(&self) -> Result<i64> {
        self.on_writable(|db| db.query_row("SELECT count(*) FROM calls", [], |row| row.get(0)))
    }
}
