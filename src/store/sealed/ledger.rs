//! The ledger: a JSONL file in which each line holds the digest of the line before it.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Error, OnFile, Result};
use crate::formats::jsonl::line_of;
use crate::{digest, workspace};

const FORMAT: u32 = 1;
/// No entry is nearly as long.
const MAX_LINE_BYTES: u64 = 32 << 10;

#[derive(Serialize, Deserialize)]
pub struct Entry {
    format: u32,
    /// From 1.
    pub seq: u64,
    pub path: String,
    pub sha256: String,
    time: String,
    /// It was there before the ledger.
    pub adopted: bool,
    /// The hash of the line before.
    pub previous: Option<String>,
    /// Of its own line, without the line's end.
    #[serde(skip)]
    pub hash: String,
}

impl Entry {
    /// With its line.
    fn after(last: Option<&Self>, path: &str, sha256: &str, adopted: bool) -> (Self, String) {
        let mut entry = Self {
            format: FORMAT,
            seq: last.map_or(1, |last| last.seq.saturating_add(1)),
            path: path.into(),
            sha256: sha256.into(),
            time: format!("{:.6}", Timestamp::now()),
            adopted,
            previous: last.map(|last| last.hash.clone()),
            hash: String::new(),
        };
        let line = line_of(&json!(entry));
        entry.hash = digest::of_bytes(line.trim_end().as_bytes());
        (entry, line)
    }

    fn parse(line: &[u8]) -> Result<Self, String> {
        let value: Value = serde_json::from_slice(line).map_err(|_| "it is not JSON")?;
        if let Some(format) = value["format"].as_u64().filter(|format| *format != u64::from(FORMAT)) {
            return Err(format!("it has format {format}, and this version of warrant reads format {FORMAT}"));
        }
        let entry = Self::deserialize(value).map_err(|error| error.to_string())?;
        if !workspace::stays_inside(&entry.path) {
            return Err("its path leads out of the store".into());
        }
        Ok(Self { hash: digest::of_bytes(line.trim_ascii_end()), ..entry })
    }
}

/// What a write that was cut short leaves.
fn is_torn(line: &[u8]) -> bool {
    !line.ends_with(b"\n") && serde_json::from_slice::<Value>(line).is_err_and(|error| error.is_eof())
}

/// Starts a ledger with these digests and names. Gives false if another writer has started it meanwhile.
pub fn create(path: &Path, adopted: &[(String, String)]) -> Result<bool> {
    let (mut last, mut lines) = (None, String::new());
    for (sha256, name) in adopted {
        let (entry, line) = Entry::after(last.as_ref(), name, sha256, true);
        lines += &line;
        last = Some(entry);
    }
    let folder = workspace::create_parent(path)?;
    let mut draft = tempfile::Builder::new().make_in(folder, |name| File::create_new(name)).cannot("write", path)?;
    draft.write_all(lines.as_bytes()).and_then(|()| draft.as_file().sync_all()).cannot("write", path)?;
    match draft.persist_noclobber(path) {
        Err(failed) if failed.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        named => named.map(|_| true).map_err(|failed| failed.error).cannot("write", path),
    }
}

/// Gives `each` the number of every line that is not blank, and its entry or what is wrong with it.
pub fn read(path: &Path, mut each: impl FnMut(usize, Result<Entry, String>)) -> Result<()> {
    let (mut reader, mut line) = (BufReader::new(File::open(path).cannot("read", path)?), Vec::new());
    for number in 1.. {
        line.clear();
        if reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).cannot("read", path)? == 0 {
            break;
        }
        if line.len() as u64 == MAX_LINE_BYTES {
            reader.skip_until(b'\n').cannot("read", path)?;
            each(number, Err("it is too long".into()));
        } else if !line.trim_ascii().is_empty() && !is_torn(&line) {
            each(number, Entry::parse(&line));
        }
    }
    Ok(())
}

/// Open for appending. It reads only its end, so a write costs the same in a store of any size.
pub struct Ledger {
    file: File,
    path: PathBuf,
    pub last: Option<Entry>,
}

impl Ledger {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::options().read(true).append(true).open(path).cannot("write", path)?;
        let tail = repaired_tail(&mut file).cannot("append to", path)?;
        let last = tail.trim_ascii_end().rsplit(|byte| *byte == b'\n').next().filter(|line| !line.is_empty());
        let last = last.map(Entry::parse).transpose().map_err(|why| {
            Error::item(format!("{}: nothing can follow its last line, which is no entry: {why}", path.display()))
        })?;
        Ok(Self { file, path: path.into(), last })
    }

    /// Gives the new head.
    pub fn append(&mut self, name: &str, sha256: &str) -> Result<String> {
        let (entry, line) = Entry::after(self.last.as_ref(), name, sha256, false);
        self.file.write_all(line.as_bytes()).and_then(|()| self.file.sync_data()).cannot("write", &self.path)?;
        Ok(self.last.insert(entry).hash.clone())
    }
}

fn repaired_tail(file: &mut File) -> std::io::Result<Vec<u8>> {
    crate::formats::jsonl::repair_last_line(file)?;
    let (length, mut tail) = (file.metadata()?.len(), Vec::new());
    file.seek(SeekFrom::Start(length.saturating_sub(MAX_LINE_BYTES)))?;
    file.read_to_end(&mut tail).map(|_| tail)
}
