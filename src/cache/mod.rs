//! The cache of model calls: one writable SQLite file over any number of read-only ones.

pub mod call_locks;
mod calls;
mod conversations;
pub mod draw_owners;
mod file_digests;
pub mod in_flight;
mod layer;
pub mod maintenance;
pub mod pending_spend;
mod retired;
pub mod shard;
pub mod shard_files;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use rusqlite::Connection;

use self::call_locks::KeyLocks;
pub use self::calls::{Entry, key};
pub use self::conversations::failure_key;
use self::draw_owners::OwnerLog;
use self::layer::{Access, Layer};
pub use self::pending_spend::Charge;
use self::shard::Shard;
use crate::error::{Kind, Result};
use crate::workspace;

#[derive(Default)]
pub struct Cache {
    /// The workspace's file, then the read-only ones. Empty when caching is off.
    paths: Vec<PathBuf>,
    /// A shard writes a file of its own, and only reads the workspace's.
    shard: Option<Shard>,
    /// Even the first file is only read.
    is_read_only: bool,
    /// The read-only files are asked before the writable one.
    prefers_read_only: bool,
    /// Opened at first use, so that a script that calls no model leaves no file. The writable one is first.
    layers: Mutex<Vec<Layer>>,
    shards_lock: OnceLock<File>,
    owner_log: Mutex<OwnerLog>,
    pub call_locks: Option<KeyLocks>,
}

impl Cache {
    pub fn new(writable: PathBuf, read_only: &[PathBuf]) -> Self {
        let call_locks = Some(KeyLocks::new(writable.with_extension("claims")));
        Self { paths: [&[writable], read_only].concat(), call_locks, ..Self::off() }
    }

    pub fn off() -> Self {
        Self::default()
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

    /// The workspace's cache, to inspect or prune. This creates no file, and works in a read-only folder.
    pub fn existing() -> Self {
        let path = Self::workspace_path();
        let cache =
            if path.exists() || !shard_files::files(&path).is_empty() { Self::new(path, &[]) } else { Self::off() };
        Self { is_read_only: !workspace::is_writable(workspace::STATE_DIR), ..cache }
    }

    /// Merges the write-ahead log and the calls of finished shards into the workspace's file.
    pub fn settle_workspace() -> Result<()> {
        let cache = Self::existing();
        cache.layers().map(drop).map(|()| cache.settle())
    }

    fn first_found<T>(&self, find: impl FnMut(&mut Connection) -> rusqlite::Result<Option<T>>) -> Result<Option<T>> {
        self.first_found_since(1, find)
    }

    /// Searches only the files of this format or a later one.
    fn first_found_since<T>(
        &self,
        format: i64,
        mut find: impl FnMut(&mut Connection) -> rusqlite::Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut layers = self.layers()?;
        let deferred = layers.len().min(self.prefers_read_only.into());
        let (last, first) = layers.split_at_mut(deferred);
        let mut layers = first.iter_mut().chain(last).filter(|layer| layer.format >= format);
        layers.find_map(|layer| layer.with_connection(&mut find).transpose()).transpose()
    }

    /// Moves the write-ahead log into the file, so that a copy of the file alone is whole.
    /// If it cannot, the log stays and nothing is lost.
    pub fn settle(&self) {
        if let Some(Layer { db, .. }) = self.layers.lock().iter().find_map(|layers| layers.first()) {
            let _ = db.busy_timeout(Duration::from_millis(200));
            let _ = db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        }
    }

    /// Does nothing, and gives the default, when caching is off.
    fn on_writable<T: Default>(&self, action: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.layers()?.first_mut().map_or_else(|| Ok(T::default()), |layer| layer.with_connection(action))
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
        if self.is_read_only {
            return Layer::open(main, Access::ReadOnly).map(|layer| vec![layer]);
        }
        let lower = read_only.iter().map(|path| Layer::open(path, Access::ReadOnly)).collect::<Result<Vec<_>>>()?;
        let Some(shard) = self.shard else {
            let mut shared = Layer::open(main, Access::Shared)?;
            shard_files::merge_into(&mut shared);
            return Ok([shared].into_iter().chain(lower).collect());
        };
        let (own, lock) = shard_files::open_own(main, shard)?;
        self.shards_lock.get_or_init(|| lock);
        Ok([own].into_iter().chain(shard_files::open_unlocked(main)).chain(lower).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::digest::Hash;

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
}
