//! An episode's JSONL file: rows of `{seq, kind, payload, timestamp}`.

use std::fs::{File, TryLockError};
use std::marker::PhantomData;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{Error, Kind, OnFile, Result};
use crate::formats::jsonl::{Appender, Reader};
use crate::workspace::Files;
use crate::{secrets, workspace};

#[derive(Deserialize)]
pub struct Row {
    pub kind: String,
    pub payload: Value,
    #[serde(skip)]
    pub line: usize,
}

/// A last line that a crash cut short counts as absent.
pub fn rows(path: &str) -> Result<impl Iterator<Item = Result<Row>> + use<>> {
    let mut reader = Reader::open(path, true)?;
    let mut next = move || {
        let Some(row) = reader.next(PhantomData::<Value>)? else { return Ok(None) };
        let row = Row::deserialize(row).map_err(|_| reader.fault("a transcript's row has a kind and a payload"))?;
        Ok(Some(Row { line: reader.line(), ..row }))
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

/// Open for appending, by one task of one process at a time.
pub struct Transcript {
    pub path: String,
    /// Made at the first row, so that a file which is only read stays as it is.
    appender: Option<Appender>,
    next_seq: usize,
    locked: File,
}

impl Transcript {
    pub async fn open(path: String) -> Result<Self> {
        workspace::create_parent(Path::new(&path))?;
        let lock = File::options().append(true).create(true).open(&path).cannot("write", &path)?;
        while let Err(refused) = lock.try_lock() {
            match refused {
                TryLockError::WouldBlock => tokio::time::sleep(Duration::from_millis(50)).await,
                TryLockError::Error(error) => return Err(error).cannot("lock", path),
            }
        }
        let next_seq = rows(&path)?.try_fold(0, |count, row| row.map(|_| count + 1))?;
        Ok(Self { path, appender: None, next_seq, locked: lock })
    }

    pub fn clear(&mut self) -> Result<()> {
        // Any other text would pass for a row that a crash cut short.
        if !Files::default().read_text(&self.path)?.chars().zip("{\"".chars()).all(|(own, expected)| own == expected) {
            return Err(Error::item(format!("{} is not a transcript", self.path)));
        }
        self.next_seq = 0;
        self.locked.set_len(0).cannot("write", &self.path)
    }

    /// Keeps the first lines, once a copy of the whole is safe. Gives the copy's path, which is no transcript's.
    pub fn cut_after(&mut self, lines: usize) -> Result<String> {
        let content = std::fs::read(&self.path).cannot("read", &self.path)?;
        let mut copies = (1..).map(|number| format!("{}.{number}.old", self.path));
        let copy = copies.find(|copy| !Path::new(copy).exists()).expect("some number is free");
        workspace::write_whole(&copy, &content[..])?;
        let kept: usize = content.split_inclusive(|byte| *byte == b'\n').take(lines).map(<[u8]>::len).sum();
        self.locked.set_len(kept as u64).cannot("write", &self.path)?;
        self.next_seq = rows(&self.path)?.count();
        Ok(copy)
    }

    /// In one write, so that a kill leaves all of them or none. An episode must not go on unrecorded.
    pub fn append(&mut self, rows: impl IntoIterator<Item = (String, Value)>) -> Result<()> {
        let timestamp = format!("{:.6}", Timestamp::now());
        let row =
            |((kind, payload), seq)| json!({ "seq": seq, "kind": kind, "payload": payload, "timestamp": timestamp });
        let mut rows: Vec<Value> = rows.into_iter().zip(self.next_seq..).map(row).collect();
        rows.iter_mut().for_each(secrets::hide_in);
        self.next_seq += rows.len();
        let appender = match &mut self.appender {
            Some(appender) => Ok(appender),
            none => Appender::open(Path::new(&self.path)).map(|opened| none.insert(opened)),
        };
        appender.and_then(|appender| appender.append_all(&rows)).map_err(|error| error.with_kind(Kind::Fatal))
    }
}
