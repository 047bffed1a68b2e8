//! The cache of model calls: one writable SQLite file over any number of read-only ones.

mod conversations;
mod tabs;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, UNIX_EPOCH};

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, TransactionBehavior, params};
use serde_json::{Value, json};

pub use self::tabs::Charge;
use super::claims::Claims;
use crate::digest::{self, Hash};
use crate::error::{Error, Kind, OnFile, Result};
use crate::workspace;

const FORMAT: i64 = MIGRATIONS.len() as i64;

/// What makes each format from the one before. They only add tables, so a read-only file of an older format can be read.
const MIGRATIONS: [&str; 2] = [
    "
    CREATE TABLE calls (
        key BLOB PRIMARY KEY,
        model TEXT NOT NULL,
        request TEXT NOT NULL,
        reply BLOB NOT NULL,
        billed INTEGER NOT NULL DEFAULT 0,
        created INTEGER NOT NULL DEFAULT (unixepoch())
    );
    CREATE TABLE file_digests (
        path TEXT PRIMARY KEY,
        size INTEGER NOT NULL,
        mtime_ns INTEGER NOT NULL,
        sha256 TEXT NOT NULL
    );",
    "
    CREATE TABLE parts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE tabs (
        tab BLOB NOT NULL,
        key BLOB NOT NULL,
        tokens INTEGER NOT NULL,
        cost REAL,
        PRIMARY KEY (tab, key)
    ) WITHOUT ROWID;",
];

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

pub struct Cache {
    /// The writable file first. Empty when caching is off.
    paths: Vec<PathBuf>,
    /// Opened at first use, so that a script that calls no model leaves no file.
    layers: Mutex<Vec<Connection>>,
    pub claims: Option<Claims>,
}

impl Cache {
    pub fn new(writable: PathBuf, read_only: &[PathBuf]) -> Self {
        let claims = Some(Claims::new(writable.with_extension("claims")));
        Self { paths: [&[writable], read_only].concat(), layers: Mutex::default(), claims }
    }

    pub fn off() -> Self {
        Self { paths: Vec::new(), layers: Mutex::default(), claims: None }
    }

    pub fn workspace_path() -> PathBuf {
        Path::new(workspace::STATE_DIR).join("cache.sqlite")
    }

    pub fn get(&self, key: &Hash) -> Result<Option<Vec<u8>>> {
        for layer in 0..self.paths.len() {
            let reply = self.on_layer(layer, |db| {
                db.prepare_cached("SELECT reply FROM calls WHERE key = ?")?
                    .query_row([key], |row| row.get(0))
                    .optional()
            })?;
            if reply.is_some() {
                return Ok(reply);
            }
        }
        Ok(None)
    }

    pub fn put<'a>(&self, entries: impl IntoIterator<Item = Entry<'a>>) -> Result<()> {
        self.on_layer(0, |db| {
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for entry in entries {
                transaction
                    .prepare_cached("INSERT OR IGNORE INTO calls (key, model, request, reply) VALUES (?, ?, ?, ?)")?
                    .execute(params![entry.key, entry.model, entry.request.to_string(), entry.reply])?;
            }
            transaction.commit()
        })
    }

    /// Moves the write-ahead log into the file, so that a copy of the file alone is whole.
    /// If it cannot, the log stays and nothing is lost.
    pub fn settle(&self) {
        if let Some(db) = self.layers.lock().iter().find_map(|layers| layers.first()) {
            let _ = db.busy_timeout(Duration::from_millis(200));
            let _ = db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        }
    }

    pub fn count(&self) -> Result<i64> {
        self.on_layer(0, |db| db.query_row("SELECT count(*) FROM calls", [], |row| row.get(0)))
    }

    /// A file's SHA-256, remembered for as long as its path, size and mtime stay the same.
    pub fn file_digest(&self, path: &Path) -> Result<String> {
        let real = fs::canonicalize(path).cannot("read", path)?;
        let metadata = fs::metadata(&real).cannot("read", path)?;
        let mtime = metadata.modified().cannot("read", path)?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let stamp = (real.to_string_lossy(), metadata.len() as i64, mtime.as_nanos() as i64);
        let known = self.on_layer(0, |db| {
            let query = "SELECT sha256 FROM file_digests WHERE path = ? AND size = ? AND mtime_ns = ?";
            db.query_row(query, stamp.clone(), |row| row.get(0)).optional()
        })?;
        if let Some(sha256) = known {
            return Ok(sha256);
        }
        let sha256 = digest::of_file(path)?;
        self.on_layer(0, |db| {
            db.execute("REPLACE INTO file_digests VALUES (?, ?, ?, ?)", (&stamp.0, stamp.1, stamp.2, &sha256))
        })?;
        Ok(sha256)
    }

    /// Does nothing, and gives the default, when caching is off.
    fn on_layer<T: Default>(
        &self,
        layer: usize,
        act: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let Some(path) = self.paths.get(layer) else { return Ok(T::default()) };
        let mut layers = self.layers.lock().expect("no holder of the cache panics");
        while layers.len() <= layer {
            let next = open(&self.paths[layers.len()], layers.is_empty()).map_err(|e| e.with_kind(Kind::Fatal))?;
            layers.push(next);
        }
        act(&mut layers[layer]).map_err(|error| failure(path, &error))
    }
}

fn open(path: &Path, writable: bool) -> Result<Connection> {
    let opened = if writable {
        workspace::create_parent(path)?;
        // SQLite does not wait for its turn when two processes switch a new file to WAL.
        let lock_path = path.with_extension("lock");
        let lock = File::create(&lock_path).cannot("write", &lock_path)?;
        lock.lock().cannot("lock", &lock_path)?;
        Connection::open(path).and_then(prepare)
    } else {
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
    };
    let db = opened.map_err(|error| failure(path, &error))?;
    match format_of(&db).map_err(|error| failure(path, &error))? {
        1..=FORMAT => Ok(db),
        other => Err(Error::fatal(format!(
            "the cache {} has format {other}, and this version of warrant reads formats 1 to {FORMAT}",
            path.display()
        ))),
    }
}

fn prepare(db: Connection) -> rusqlite::Result<Connection> {
    db.busy_timeout(Duration::from_secs(30))?;
    db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")?;
    for (migration, format) in MIGRATIONS.iter().zip(1..).skip(format_of(&db)? as usize) {
        db.execute_batch(&format!("BEGIN; {migration} PRAGMA user_version = {format}; COMMIT;"))?;
    }
    Ok(db)
}

fn format_of(db: &Connection) -> rusqlite::Result<i64> {
    db.pragma_query_value(None, "user_version", |row| row.get(0))
}

fn failure(path: &Path, error: &rusqlite::Error) -> Error {
    let advice = match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => "; move it away to start an empty one",
        _ => "; --no-cache runs without it",
    };
    Error::fatal(format!("cannot use the cache {}: {error}{advice}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(cache: &Cache, text: &str) -> Hash {
        let request = json!({ "text": text });
        let key = key("model", &request);
        cache.put([Entry { key, model: "model", request: &request, reply: text.as_bytes() }]).unwrap();
        key
    }

    #[test]
    fn reads_fall_through_to_read_only_layers_and_writes_do_not() {
        let folder = tempfile::tempdir().unwrap();
        let (lower, upper) = (folder.path().join("lower.sqlite"), folder.path().join("upper.sqlite"));
        let old = put(&Cache::new(lower.clone(), &[]), "old");
        let layered = Cache::new(upper, std::slice::from_ref(&lower));
        let new = put(&layered, "new");
        assert_eq!(layered.get(&old).unwrap().unwrap(), b"old");
        assert_eq!(layered.get(&new).unwrap().unwrap(), b"new");
        assert_eq!(Cache::new(lower, &[]).get(&new).unwrap(), None);
    }

    #[test]
    fn format_1_is_read_as_a_lower_layer_and_migrated_as_the_writable_one() {
        let folder = tempfile::tempdir().unwrap();
        let old = folder.path().join("old.sqlite");
        let content = "INSERT INTO calls (key, model, request, reply) VALUES (zeroblob(32), '', '{}', x'07')";
        let script = format!("{}; {content}; PRAGMA user_version = 1;", MIGRATIONS[0]);
        Connection::open(&old).unwrap().execute_batch(&script).unwrap();
        for cache in [Cache::new(folder.path().join("new.sqlite"), std::slice::from_ref(&old)), Cache::new(old, &[])] {
            assert_eq!(cache.get(&[0; 32]).unwrap().unwrap(), [7]);
            assert!(cache.charges([0; 32]).unwrap().is_empty());
            assert_eq!(cache.nearest_conversation(&json!({ "call": "chat" })).unwrap(), None);
        }
    }

    #[test]
    fn a_newer_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("cache.sqlite");
        Connection::open(&path).unwrap().pragma_update(None, "user_version", 9).unwrap();
        let error = Cache::new(path, &[]).get(&[0; 32]).unwrap_err();
        assert!(error.is_fatal() && error.message.contains("has format 9"), "{error}");
    }

    #[test]
    fn a_changed_file_gets_a_new_digest() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, file) = (Cache::new(folder.path().join("cache.sqlite"), &[]), folder.path().join("weights"));
        for content in ["one", "one", "other"] {
            fs::write(&file, content).unwrap();
            assert_eq!(cache.file_digest(&file).unwrap(), digest::of_bytes(content.as_bytes()));
        }
    }
}
