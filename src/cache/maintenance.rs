//! What the cache holds, removing from it, and copying a run's calls out of it.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::types::Value as Cell;
use rusqlite::{OptionalExtension, TransactionBehavior, params_from_iter};

use super::layer::{Access, Layer};
use super::{Cache, draw_owners};
use crate::digest::Hash;
use crate::error::Result;

/// The names of the parts that the requests in `calls` hold.
const PARTS_IN_USE: &str = "SELECT part.atom FROM calls, json_tree(calls.request) AS part
    WHERE instr(calls.request, '\"$part\"') AND part.key = '$part' AND part.atom NOT NULL";

/// A call, without what was asked and answered.
pub struct Stored {
    pub key: Hash,
    /// The digest of its model's identity. A failure has none.
    pub model: String,
    pub is_billed: bool,
    /// In Unix seconds.
    pub created: i64,
    pub bytes: u64,
}

impl Cache {
    /// Visits the calls in the writable file.
    pub fn each_call(&self, mut visit: impl FnMut(Stored)) -> Result<()> {
        self.on_writable(|db| {
            let mut query = db.prepare(
                "SELECT key, model, billed, created, octet_length(request) + octet_length(reply) FROM calls",
            )?;
            let calls = query.query_map([], |row| {
                let bytes = row.get::<_, i64>(4)?.cast_unsigned();
                Ok(Stored { key: row.get(0)?, model: row.get(1)?, is_billed: row.get(2)?, created: row.get(3)?, bytes })
            });
            calls?.try_for_each(|call| call.map(&mut visit))
        })
    }

    /// Also removes the parts and charges that only these calls had, and shrinks the file.
    pub fn remove(&self, keys: &[Hash]) -> Result<()> {
        self.on_writable(|db| {
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for key in keys {
                transaction.prepare_cached("DELETE FROM calls WHERE key = ?")?.execute([key])?;
                transaction.prepare_cached("DELETE FROM owners WHERE key = ?")?.execute([key])?;
            }
            transaction.execute_batch(&format!(
                "DELETE FROM parts WHERE name NOT IN ({PARTS_IN_USE}); DELETE FROM tabs WHERE key NOT IN (SELECT key FROM calls);"
            ))?;
            transaction.commit()?;
            db.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
        })
    }

    /// Writes a new cache with these calls, from whichever layer has each. Returns how many it found.
    pub fn extract(&self, keys: &[Hash], path: &Path) -> Result<usize> {
        let mut copy = Layer::open(path, Access::Exclusive)?;
        copy.with_connection(|db| db.execute_batch("BEGIN"))?;
        let mut found = 0;
        for key in keys.iter().collect::<HashSet<_>>() {
            let call = self.first_row("SELECT * FROM calls WHERE key = ?", &Cell::Blob(key.to_vec()))?;
            found += insert(&mut copy, "calls", call)?;
            if let Some(draw) = self.owner(key)? {
                copy.with_connection(|db| draw_owners::insert(db, key, &draw))?;
            }
        }
        let parts: HashSet<String> =
            copy.with_connection(|db| db.prepare(PARTS_IN_USE)?.query_map([], |row| row.get(0))?.collect())?;
        for name in parts {
            insert(&mut copy, "parts", self.first_row("SELECT * FROM parts WHERE name = ?", &Cell::Text(name))?)?;
        }
        // Without a write-ahead log, the file can be read even in a read-only folder.
        copy.with_connection(|db| db.execute_batch("COMMIT; PRAGMA journal_mode = DELETE;")).map(|()| found)
    }

    fn first_row(&self, query: &str, key: &Cell) -> Result<Option<Vec<Cell>>> {
        self.first_found(|db| {
            let mut query = db.prepare_cached(query)?;
            let columns = query.column_count();
            query.query_row([key], |row| (0..columns).map(|column| row.get(column)).collect()).optional()
        })
    }
}

fn insert(layer: &mut Layer, table: &str, row: Option<Vec<Cell>>) -> Result<usize> {
    let Some(mut row) = row else { return Ok(0) };
    // A row from a file of an older format lacks the last columns.
    let columns =
        layer.with_connection(|db| Ok(db.prepare_cached(&format!("SELECT * FROM {table}"))?.column_count()))?;
    row.resize(columns, Cell::Null);
    let statement = format!("INSERT INTO {table} VALUES ({})", vec!["?"; row.len()].join(", "));
    layer.with_connection(|db| db.prepare_cached(&statement)?.execute(params_from_iter(row)))
}
