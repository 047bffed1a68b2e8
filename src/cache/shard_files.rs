//! Shards may be on many machines, which cannot share a SQLite file. So each writes one of its own, and
//! the next unsharded command moves their calls into the workspace's.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use super::layer::{Access, Layer};
use super::shard::Shard;
use crate::error::{OnFile, Result};
use crate::{terminal, workspace};

fn folder(main: &Path) -> PathBuf {
    main.with_file_name("shards")
}

/// `None` while another process has the file. Lock files are never removed, or two could hold one each.
fn lock(file: &Path) -> Result<Option<File>> {
    let path = file.with_extension("lock");
    workspace::create_parent(&path)?;
    let lock = File::create(&path).cannot("write", &path)?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).cannot("lock", &path),
    }
}

/// The first free file of this shard's, so a shard that starts again finds its own calls.
pub fn open_own(main: &Path, shard: Shard) -> Result<(Layer, File)> {
    let own_split = format!("-of-{}-", shard.count);
    if files(main).iter().any(|path| !path.file_name().unwrap_or_default().to_string_lossy().contains(&own_split)) {
        terminal::warn(
            "a shard cannot see the calls of shards of another count; run `warrant cache stats` to merge those of finished shards into the cache",
        );
    }
    for number in 1.. {
        let path = folder(main).join(format!("{}-of-{}-{number}.sqlite", shard.index, shard.count));
        if let Some(lock) = lock(&path)? {
            return Ok((Layer::open(&path, Access::Exclusive)?, lock));
        }
    }
    unreachable!("some number is free")
}

pub fn open_unlocked(main: &Path) -> Option<Layer> {
    if main.with_extension("sqlite-wal").metadata().is_ok_and(|log| log.len() > 0) {
        let advice = "if no other command is running, run `warrant cache stats` to merge it into the file";
        terminal::warn(&format!("a shard cannot see the calls in the write-ahead log of {}; {advice}", main.display()));
    }
    Layer::open(main, Access::Unlocked).ok()
}

pub fn files(main: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder(main)).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "sqlite")).collect()
}

/// A file that cannot be moved stays, with a warning.
pub fn merge_into(main: &mut Layer) {
    for path in files(&main.path) {
        if let Err(error) = merge_one(main, &path) {
            terminal::warn(&error.message);
        }
    }
}

fn merge_one(main: &mut Layer, path: &Path) -> Result<()> {
    let Some(_lock) = lock(path)?.filter(|_| path.exists()) else { return Ok(()) };
    // Opening and closing it merges the write-ahead log that a killed process left.
    drop(Layer::open(path, Access::Exclusive)?);
    main.with_connection(|db| {
        db.execute("ATTACH ? AS shard", [path.to_string_lossy()])?;
        let copied = db.execute_batch(
            "INSERT OR IGNORE INTO parts SELECT * FROM shard.parts;
            INSERT OR IGNORE INTO owners SELECT * FROM shard.owners;
            INSERT OR IGNORE INTO calls SELECT * FROM shard.calls;",
        );
        db.execute_batch("DETACH shard; PRAGMA wal_checkpoint(TRUNCATE);").and(copied)
    })?;
    fs::remove_file(path).cannot("remove", path)
}
