//! Finding the keys in what an export is to hold, and taking them out.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, Write};
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::error::{Error, OnFile, Result};
use crate::json::plain;
use crate::runs::stored::StoredRun;
use crate::{secrets, workspace};

/// Each table and column of the cache that holds text from outside, with what a change to it must also set.
const TEXTS: [(&str, &str, &str); 3] = [
    ("calls", "request", "request = CAST(?1 AS TEXT)"),
    ("calls", "reply", "reply = ?1, checksum = NULL"),
    ("parts", "json", "json = CAST(?1 AS TEXT)"),
];

/// As a script would have read it, whatever its encoding.
fn each_line(path: &Path, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let (mut input, mut line) = (workspace::text::decode(File::open(path).cannot("read", path)?), Vec::new());
    while input.read_until(b'\n', &mut line).cannot("read", path)? > 0 {
        visit(&line)?;
        line.clear();
    }
    Ok(())
}

/// The variable that gave the run its key may not be set now, so all that is packed is searched first.
pub fn learn_keys(run: &StoredRun, own_files: &[PathBuf], with_inputs: bool, calls: &Path) -> Result<()> {
    run.learn_keys();
    let inputs = run.provenance().inputs.iter().filter(|input| !input.is_shipped());
    let inputs: Vec<PathBuf> = inputs.map(|input| input.path().into()).collect();
    inputs.iter().for_each(|input| secrets::learn_from_any_file(input));
    for file in own_files.iter().chain(inputs.iter().filter(|input| with_inputs && input.is_file())) {
        let is_own = file.starts_with(&run.dir);
        each_line(file, |line| {
            let line = String::from_utf8_lossy(line);
            secrets::learn_by_form(&line);
            if is_own && line.contains("\"error\"") {
                secrets::learn_from_urls(&plain(&serde_json::from_str::<Value>(&line).unwrap_or_default()["error"]));
            }
            Ok(())
        })?;
    }
    let learn = |text: &[u8]| {
        secrets::learn_by_form(&String::from_utf8_lossy(text));
        None
    };
    rewrite_calls(calls, learn).map(drop)
}

pub fn holds_key(file: &Path) -> Result<bool> {
    let mut holds = false;
    each_line(file, |line| {
        holds |= secrets::is_in(line);
        Ok(())
    })?;
    Ok(holds)
}

/// Gives the digest of the copy.
pub fn copy_without_keys(file: &Path, copy: &mut impl Write) -> Result<String> {
    let mut hasher = Sha256::new();
    each_line(file, |line| {
        let line = secrets::hidden_bytes(line);
        hasher.update(&line);
        copy.write_all(&line).cannot("pack", file)
    })?;
    Ok(hex::encode(hasher.finalize()))
}

/// In the export's own copy of the cache. Says whether there were any.
pub fn hide_in_calls(path: &Path) -> Result<bool> {
    rewrite_calls(path, |text| match secrets::hidden_bytes(text) {
        Cow::Owned(hidden) => Some(hidden),
        Cow::Borrowed(_) => None,
    })
}

/// A reply is found by its request's digest, so an export without inputs needs none of their text.
pub fn drop_requests(path: &Path) -> Result<()> {
    let change = "UPDATE calls SET request = '{}'; DELETE FROM parts; VACUUM";
    Connection::open(path).and_then(|db| db.execute_batch(change)).map_err(failure)
}

fn failure(error: rusqlite::Error) -> Error {
    Error::item(format!("cannot pack the cached calls: {error}"))
}

fn rewrite_calls(path: &Path, replacement: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Result<bool> {
    let rewrite = || {
        let (db, mut has_changed) = (Connection::open(path)?, false);
        db.execute_batch("BEGIN")?;
        for (table, column, change) in TEXTS {
            let mut query = db.prepare(&format!("SELECT rowid, {column} FROM {table}"))?;
            let mut rows = query.query([])?;
            while let Some(row) = rows.next()? {
                if let Some(text) = replacement(row.get_ref(1)?.as_bytes()?) {
                    let mut update = db.prepare_cached(&format!("UPDATE {table} SET {change} WHERE rowid = ?2"))?;
                    has_changed |= update.execute((text, row.get::<_, i64>(0)?))? > 0;
                }
            }
        }
        // The old text stays in the file's free pages until it is rebuilt.
        db.execute_batch(if has_changed { "COMMIT; VACUUM" } else { "COMMIT" }).map(|()| has_changed)
    };
    rewrite().map_err(failure)
}
