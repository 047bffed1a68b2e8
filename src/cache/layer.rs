//! One file of the cache: how it is opened, and its format.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::Url;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::error::{Error, OnFile, Result};
use crate::workspace;

const FORMAT: i64 = MIGRATIONS.len() as i64;
pub const FORMAT_WITH_OWNERS: i64 = 4;

/// The SQL that upgrades each format to the next. They only add, so a read-only file of an older format can be read.
pub const MIGRATIONS: [&str; 4] = [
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
    "ALTER TABLE calls ADD COLUMN checksum TEXT;",
    "
    CREATE TABLE owners (key BLOB PRIMARY KEY, draw TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE retired (address TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (address, name)) WITHOUT ROWID;",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// Written by any processes of one machine.
    Shared,
    /// Written by this process alone, with no shared memory, which a network file system lacks.
    Exclusive,
    ReadOnly,
    /// Read with no lock and no log. If another machine writes to it meanwhile, a read may fail.
    Unlocked,
}

pub struct Layer {
    pub db: Connection,
    pub path: PathBuf,
    pub access: Access,
    pub format: i64,
}

impl Layer {
    pub fn open(path: &Path, access: Access) -> Result<Self> {
        tracing::info!(path = %path.display(), ?access, "opening the cache");
        let opened = match access {
            Access::Shared => {
                workspace::create_parent(path)?;
                // SQLite ignores its busy timeout when two processes switch a new file to WAL.
                let lock_path = path.with_extension("lock");
                let lock = File::create(&lock_path).cannot("write", &lock_path)?;
                lock.lock().cannot("lock", &lock_path)?;
                Connection::open(path).and_then(|db| prepare(db, "NORMAL"))
            }
            Access::Exclusive => Connection::open(path).and_then(|db| prepare(db, "EXCLUSIVE")),
            Access::ReadOnly if !is_closed_in_read_only_folder(path) => {
                Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
            }
            Access::ReadOnly | Access::Unlocked => {
                let url = Url::from_file_path(std::path::absolute(path).cannot("read", path)?).expect("it is absolute");
                let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
                Connection::open_with_flags(format!("{url}?immutable=1"), flags)
            }
        };
        let db = opened.map_err(|error| failure(path, &error))?;
        match format_of(&db).map_err(|error| failure(path, &error))? {
            format @ 1..=FORMAT => Ok(Self { db, path: path.into(), access, format }),
            other => Err(Error::fatal(format!(
                "the cache {} has format {other}, and this version of warrant reads formats 1 to {FORMAT}",
                path.display()
            ))),
        }
    }

    pub fn with_connection<T: Default>(
        &mut self,
        action: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        match action(&mut self.db) {
            Err(_) if self.access == Access::Unlocked => Ok(T::default()),
            outcome => outcome.map_err(|error| failure(&self.path, &error)),
        }
    }
}

/// Even to read it, SQLite would have to make a log beside it.
fn is_closed_in_read_only_folder(path: &Path) -> bool {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    !workspace::is_writable(workspace::folder_of(path)) && !Path::new(&log).exists()
}

fn prepare(db: Connection, locking: &str) -> rusqlite::Result<Connection> {
    db.busy_timeout(Duration::from_secs(30))?;
    db.execute_batch(&format!(
        "PRAGMA locking_mode = {locking}; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
    ))?;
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
