//! The digests of model files, remembered because hashing gigabytes takes seconds.

use std::fs;
use std::path::Path;
use std::time::UNIX_EPOCH;

use rusqlite::OptionalExtension;

use super::Cache;
use crate::digest;
use crate::error::{OnFile, Result};

impl Cache {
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
}

#[cfg(test)]
mod tests {
    use super::*;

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
