//! The cache of model calls: one writable SQLite file over any number of read-only ones.

pub mod call_locks;
mod conversations;
pub mod in_flight;
mod layer;
mod owners;
pub mod pending_spend;
mod retired;
pub mod shard;
mod shards;
mod upkeep;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use serde_json::{Value, json};

use self::call_locks::KeyLocks;
pub use self::conversations::failure_key;
use self::layer::{Access, Layer};
use self::owners::Agreement;
pub use self::pending_spend::Charge;
use self::shard::Shard;
pub use self::upkeep::Stored;
use crate::digest::{self, Hash};
use crate::error::{Kind, OnFile, Result};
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
    fn checksum(&self) -> String {
        checksum(self.reply)
    }
}

/// SQLite notices damage to its own structure, and none to the values in it.
fn checksum(reply: &[u8]) -> String {
    digest::of_bytes(reply)[..16].into()
}

pub struct Cache {
    /// The workspace's file, then the read-only ones. Empty when caching is off.
    paths: Vec<PathBuf>,
    /// It writes a file of its own, and only reads the workspace's.
    shard: Option<Shard>,
    /// Even the first file is only read.
    is_frozen: bool,
    /// The read-only files are asked before the writable one.
    prefers_read_only: bool,
    /// Opened at first use, so that a script that calls no model leaves no file. The writable one is first.
    layers: Mutex<Vec<Layer>>,
    shards_lock: OnceLock<File>,
    agreement: Mutex<Agreement>,
    pub call_locks: Option<KeyLocks>,
}

impl Cache {
    pub fn new(writable: PathBuf, read_only: &[PathBuf]) -> Self {
        let call_locks = Some(KeyLocks::new(writable.with_extension("claims")));
        Self { paths: [&[writable], read_only].concat(), call_locks, ..Self::off() }
    }

    pub fn off() -> Self {
        Self {
            paths: Vec::new(),
            shard: None,
            is_frozen: false,
            prefers_read_only: false,
            layers: Mutex::default(),
            shards_lock: OnceLock::new(),
            agreement: Mutex::default(),
            call_locks: None,
        }
    }

    pub fn for_shard(self, shard: Option<Shard>) -> Self {
        Self { shard, call_locks: self.call_locks.filter(|_| shard.is_none()), ..self }
    }

    /// For an export, whose replies the workspace's own draws of the same requests must not replace.
    pub fn preferring_read_only(self) -> Self {
        Self { prefers_read_only: true, ..self }
    }

    pub fn is_off(&self) -> bool {
        self.paths.is_empty()
    }

    pub fn workspace_path() -> PathBuf {
        Path::new(workspace::STATE_DIR).join("cache.sqlite")
    }

    /// The workspace's, to look at or to tidy. It makes none where there is none, and opens in a read-only folder.
    pub fn existing() -> Self {
        let path = Self::workspace_path();
        let cache = if path.exists() || !shards::files(&path).is_empty() { Self::new(path, &[]) } else { Self::off() };
        Self { is_frozen: !workspace::is_writable(workspace::STATE_DIR), ..cache }
    }

    /// Brings its log and the calls of ended shards into the workspace's file.
    pub fn settle_workspace() -> Result<()> {
        let cache = Self::existing();
        cache.layers().map(drop).map(|()| cache.settle())
    }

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
                sound => Ok(sound.map(|(reply, _)| reply)),
            }
        })
    }

    pub fn has(&self, key: &Hash) -> Result<bool> {
        let find = |db: &mut Connection| db.prepare_cached("SELECT 1 FROM calls WHERE key = ?")?.exists([key]);
        Ok(self.first_found(|db| Ok(find(db)?.then_some(())))?.is_some())
    }

    fn first_found<T>(&self, find: impl FnMut(&mut Connection) -> rusqlite::Result<Option<T>>) -> Result<Option<T>> {
        self.first_found_since(1, find)
    }

    /// In the files of this format or a later one.
    fn first_found_since<T>(
        &self,
        format: i64,
        mut find: impl FnMut(&mut Connection) -> rusqlite::Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut layers = self.layers()?;
        let deferred = layers.len().min(self.prefers_read_only.into());
        let (last, first) = layers.split_at_mut(deferred);
        let mut layers = first.iter_mut().chain(last).filter(|layer| layer.format >= format);
        layers.find_map(|layer| layer.act(&mut find).transpose()).transpose()
    }

    pub fn put<'a>(&self, entries: impl IntoIterator<Item = Entry<'a>>) -> Result<()> {
        self.on_writable(|db| {
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for entry in entries {
                transaction
                    .prepare_cached(
                        "INSERT OR IGNORE INTO calls (key, model, request, reply, checksum) VALUES (?, ?, ?, ?, ?)",
                    )?
                    .execute(params![
                        entry.key,
                        entry.model,
                        secrets::hidden_json(entry.request).to_string(),
                        entry.reply,
                        entry.checksum()
                    ])?;
            }
            transaction.commit()
        })
    }

    /// Moves the write-ahead log into the file, so that a copy of the file alone is whole.
    /// If it cannot, the log stays and nothing is lost.
    pub fn settle(&self) {
        if let Some(Layer { db, .. }) = self.layers.lock().iter().find_map(|layers| layers.first()) {
            let _ = db.busy_timeout(Duration::from_millis(200));
            let _ = db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        }
    }

    pub fn count(&self) -> Result<i64> {
        self.on_writable(|db| db.query_row("SELECT count(*) FROM calls", [], |row| row.get(0)))
    }

    /// A file's SHA-256, remembered for as long as its path, size and mtime stay the same.
    pub fn file_digest(&self, path: &Path) -> Result<String> {
        let real = fs::canonicalize(path).cannot("read", path)?;
        let metadata = fs::metadata(&real).cannot("read", path)?;
        let mtime = metadata.modified().cannot("read", path)?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let stamp = (real.to_string_lossy(), metadata.len() as i64, mtime.as_nanos() as i64);
        let known = self.on_writable(|db| {
            let query = "SELECT sha256 FROM file_digests WHERE path = ? AND size = ? AND mtime_ns = ?";
            db.query_row(query, stamp.clone(), |row| row.get(0)).optional()
        })?;
        if let Some(sha256) = known {
            return Ok(sha256);
        }
        let sha256 = digest::of_file(path)?;
        self.on_writable(|db| {
            db.execute("REPLACE INTO file_digests VALUES (?, ?, ?, ?)", (&stamp.0, stamp.1, stamp.2, &sha256))
        })?;
        Ok(sha256)
    }

    /// Does nothing, and gives the default, when caching is off.
    fn on_writable<T: Default>(&self, act: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.layers()?.first_mut().map_or_else(|| Ok(T::default()), |layer| layer.act(act))
    }

    fn layers(&self) -> Result<MutexGuard<'_, Vec<Layer>>> {
        let mut layers = self.layers.lock().expect("no holder of the cache panics");
        if layers.is_empty() {
            *layers = self.open().map_err(|error| error.with_kind(Kind::Fatal))?;
        }
        Ok(layers)
    }

    fn open(&self) -> Result<Vec<Layer>> {
        let Some((main, read_only)) = self.paths.split_first() else { return Ok(Vec::new()) };
        if self.is_frozen {
            return Layer::open(main, Access::ReadOnly).map(|layer| vec![layer]);
        }
        let lower = read_only.iter().map(|path| Layer::open(path, Access::ReadOnly)).collect::<Result<Vec<_>>>()?;
        let Some(shard) = self.shard else {
            let mut shared = Layer::open(main, Access::Shared)?;
            shards::absorb(&mut shared);
            return Ok([shared].into_iter().chain(lower).collect());
        };
        let (own, lock) = shards::take(main, shard)?;
        self.shards_lock.get_or_init(|| lock);
        Ok([own].into_iter().chain(shards::glimpse(main)).chain(lower).collect())
    }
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
        let script = format!("{}; {content}; PRAGMA user_version = 1;", layer::MIGRATIONS[0]);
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
