//! Which draw owns the reply under a request's base key. A reply with no owner was stored before draws were told
//! apart, and goes to the first that asks for it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use rusqlite::{Connection, OptionalExtension};
use serde_json::json;

use super::Cache;
use super::layer::FORMAT_WITH_OWNERS;
use crate::digest::Hash;
use crate::error::{Kind, OnFile, Result};
use crate::formats::jsonl::Appender;

/// Shards cannot see each other's caches, so all processes agree on an owner through a locked file of lines.
#[derive(Default)]
pub struct OwnerLog {
    owners: HashMap<String, String>,
    bytes_read: u64,
}

impl OwnerLog {
    /// Returns the owner, which is `draw` unless another came first.
    fn propose(&mut self, path: &Path, key: String, draw: &str) -> Result<String> {
        let mut locked = Appender::open_shared(path)?;
        self.read_new_lines(path).cannot("read", path)?;
        match self.owners.get(&key) {
            Some(owner) => Ok(owner.clone()),
            None => locked.append(&json!([key, draw])).map(|()| draw.into()),
        }
    }

    fn read_new_lines(&mut self, path: &Path) -> std::io::Result<()> {
        let mut file = BufReader::new(File::open(path)?);
        file.seek(SeekFrom::Start(self.bytes_read))?;
        for line in (&mut file).split(b'\n') {
            if let Ok((key, owner)) = serde_json::from_slice(&line?) {
                self.owners.entry(key).or_insert(owner);
            }
        }
        file.stream_position().map(|end| self.bytes_read = end)
    }
}

pub(super) fn insert(db: &Connection, key: &Hash, draw: &str) -> rusqlite::Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO owners VALUES (?, ?)")?.execute((key, draw)).map(drop)
}

impl Cache {
    pub fn owner(&self, key: &Hash) -> Result<Option<String>> {
        self.first_found_since(FORMAT_WITH_OWNERS, |db| {
            db.prepare_cached("SELECT draw FROM owners WHERE key = ?")?.query_row([key], |row| row.get(0)).optional()
        })
    }

    /// Makes `draw` the owner unless there is one, and returns whether `draw` is the owner. With no cache, only in memory.
    pub fn assign_owner(&self, key: &Hash, draw: &str) -> Result<bool> {
        let mut owner_log = self.owner_log.lock().expect("no holder of the owners panics");
        let Some(path) = self.paths.first().map(|main| main.with_extension("owners")) else {
            return Ok(owner_log.owners.entry(hex::encode(key)).or_insert_with(|| draw.into()) == draw);
        };
        if self.owner(key)?.is_none() {
            let owner =
                owner_log.propose(&path, hex::encode(key), draw).map_err(|error| error.with_kind(Kind::Fatal))?;
            self.on_writable(|db| insert(db, key, &owner))?;
        }
        Ok(self.owner(key)?.is_some_and(|owner| owner == draw))
    }
}
